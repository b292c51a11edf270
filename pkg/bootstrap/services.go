package bootstrap

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/binary"
	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

//go:embed files
var files embed.FS

const (
	agentCAFile          = "/etc/slipway/ca.crt"
	agentCredentialsFile = "/etc/slipway/agent.pem"
	mirrorKeysFile       = "/etc/slipway/mirror.pem"
)

func embedded(name string) string {
	content, err := files.ReadFile("files/" + name)
	if err != nil {
		panic(err)
	}
	return string(content)
}

func textFile(path, content string) protocol.File {
	return protocol.File{Path: path, Mode: 0o644, Content: []byte(content)}
}

// newService digests all that the unit runs with. A change in program restarts it too.
func newService(unit, program string, settings ...protocol.File) protocol.Start {
	service := protocol.Start{Unit: unit, Files: append(settings, textFile("/etc/systemd/system/"+unit, embedded(unit)))}
	service.Digest = digestOf(program, service.Files...)
	return service
}

func digestOf(program string, files ...protocol.File) string {
	hash := sha256.New()
	fmt.Fprintln(hash, program)
	for _, file := range files {
		fmt.Fprintf(hash, "%q %q\n", file.Path, file.Content)
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

// nodeServices are the container runtime and the kubelet.
func (s Setup) nodeServices(host *checker.Host) []protocol.Start {
	if rootfs := s.rootfs(host); rootfs != nil {
		return rootfsServices(rootfs)
	}
	return []protocol.Start{s.containerdService(host), kubeletService()}
}

func (s Setup) containerdService(host *checker.Host) protocol.Start {
	modules := []string{"overlay", "br_netfilter", "nf_conntrack"}
	keys := []string{"net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"}
	if slices.ContainsFunc(s.Cluster.PodSubnets, func(subnet netip.Prefix) bool { return subnet.Addr().Is6() }) {
		keys = append(keys, "net.ipv6.conf.all.forwarding", "net.bridge.bridge-nf-call-ip6tables")
	}
	// Without CAP_SYS_RESOURCE, a container that asks for a lower OOM score would not start.
	settings := fmt.Sprintf(embedded("containerd.toml"), s.Record.Image(host.Facts.Arch).PauseImage, !host.Facts.CanRaiseLimits)
	service := newService(protocol.ContainerdUnit, "",
		textFile("/etc/containerd/config.toml", settings),
		textFile("/etc/crictl.yaml", embedded("crictl.yaml")),
		textFile("/etc/modules-load.d/slipway.conf", strings.Join(modules, "\n")+"\n"),
		textFile("/etc/sysctl.d/99-zz-slipway.conf", strings.Join(keys, " = 1\n")+" = 1\n"))
	service.Modules = modules
	for _, key := range keys {
		service.Sysctls = append(service.Sysctls, protocol.Sysctl{Key: key, Value: "1"})
	}
	return service
}

func kubeletService() protocol.Start { return newService(protocol.KubeletUnit, "") }

func (s Setup) agentService(host *checker.Host, agent *binary.Program, masters []netip.Addr) protocol.Start {
	settings := config.Config{
		Version:     config.Version,
		NodeName:    host.Facts.NodeName(),
		NodeIP:      host.IP,
		APIPort:     s.Cluster.APIPort,
		Registry:    s.Record.Registry,
		Credentials: config.Credentials{CAFile: agentCAFile, CertFile: agentCredentialsFile, KeyFile: agentCredentialsFile},
	}
	if host.Role == clusterfile.Node {
		settings.Balancer = &config.Balancer{VIP: s.Cluster.VIP, Masters: masters}
	} else {
		settings.Mirror = &config.Credentials{CAFile: agentCAFile, CertFile: mirrorKeysFile, KeyFile: mirrorKeysFile}
	}
	if s.Cluster.Network == clusterfile.NetworkDefault {
		settings.PodNetwork = &config.PodNetwork{Subnets: s.Cluster.PodSubnets}
	}
	text, _ := json.Marshal(settings) // addresses, numbers and strings always encode
	return newService(protocol.AgentUnit, agent.Digest, textFile(config.Path, string(text)+"\n"), mirrorsFile(host, masters))
}

// SyncAgent returns once the host's agent runs, and its balancer and image mirrors are exactly these masters.
func (s Setup) SyncAgent(ctx context.Context, host *checker.Host, masters []netip.Addr) error {
	if err := s.Claim(ctx, host); err != nil {
		return err
	}
	agent, err := binary.For(host.Facts.Arch)
	if err != nil {
		return err
	}
	service := s.agentService(host, agent, masters)
	certificates, err := s.agentCertificates(host)
	if err != nil {
		return err
	}
	// They differ each time, so they stay out of the digest. They go first, as containerd fails every pull
	// while its list of mirrors names one that is missing.
	service.Files = append(certificates, service.Files...)
	return start(ctx, host, service)
}

func (s Setup) agentCertificates(host *checker.Host) ([]protocol.File, error) {
	ca := s.Authority.Kubernetes
	client, err := ca.IssueClient("slipway:agent:"+host.Facts.NodeName(), kube.AgentGroup, 0)
	if err != nil {
		return nil, err
	}
	certificates := []protocol.File{textFile(agentCAFile, string(ca.Public)), keysFile(agentCredentialsFile, client)}
	if host.Role == clusterfile.Node {
		return certificates, nil
	}
	server, err := ca.IssueServer("slipway:mirror", host.IP)
	return append(certificates, keysFile(mirrorKeysFile, server)), err
}

func keysFile(path string, pair pki.Pair) protocol.File {
	return protocol.File{Path: path, Mode: 0o600, Content: slices.Concat(pair.Public, pair.Private)}
}

// running lets the kubelet be idle until the host has joined, as it has no configuration before.
func running(host *checker.Host, service protocol.Start) bool {
	idle := service.Unit == protocol.KubeletUnit && host.Stage() != protocol.Joined
	return host.Facts.Record.ServiceDigest(service.Unit) == service.Digest && (idle || slices.Contains(host.Facts.ActiveUnits, service.Unit))
}

func start(ctx context.Context, host *checker.Host, service protocol.Start) error {
	if running(host, service) {
		return nil
	}
	if err := (remote.Agent{Conn: host.Conn}).Start(ctx, service); err != nil {
		return err
	}
	host.Facts.Record.SetService(service.Unit, service.Digest)
	host.Facts.ActiveUnits = append(host.Facts.ActiveUnits, service.Unit)
	return nil
}
