package checker

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/etcd"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// needs are the least that a role works with. A master's CPUs and memory are kubeadm's limits.
type needs struct {
	cpus   int
	memory uint64
	disk   uint64
	ports  []uint16
}

func needsOf(role clusterfile.Role, apiPort uint16, externalEtcd bool) needs {
	ports := []uint16{10248, 10249, 10250, 10256}
	if role == clusterfile.Master {
		ports = append(ports, apiPort, config.MirrorPort, 10257, 10259)
		if !externalEtcd {
			ports = append(ports, etcd.ClientPort, etcd.PeerPort, 2381)
		}
		return needs{cpus: 2, memory: 1700 << 20, disk: 5 << 30, ports: ports}
	}
	return needs{cpus: 1, memory: 700 << 20, disk: 4 << 30, ports: ports}
}

// hostReport collects the findings that need only one host's facts.
type hostReport struct {
	cluster  *clusterfile.Cluster
	kubeadm  kubeadmapi.Documents
	host     *Host
	findings []Finding
}

func (r *hostReport) add(check, remedy, problem string, args ...any) {
	r.findings = append(r.findings, Finding{Host: r.host.IP, Check: check, Problem: fmt.Sprintf(problem, args...), Remedy: remedy})
}

func (r *hostReport) check() {
	needs := needsOf(r.host.Role, r.cluster.APIPort, r.kubeadm.ExternalEtcd())
	if len(r.host.SealosClusters()) > 0 && r.host.Facts.Record == nil {
		r.findings = append(r.findings, SealosFinding(r.host))
		return
	}
	r.checkSystem()
	r.checkSize(needs)
	// On a host that Slipway has claimed, the software, ports, routes and used disk are its own.
	if r.host.Facts.Record == nil {
		r.checkBlank(needs)
		r.checkSubnets()
	}
}

func (r *hostReport) checkSystem() {
	facts := r.host.Facts
	if !facts.Root {
		r.add("root", "log in as root, or as a user who may use sudo", "commands do not run as root")
	}
	if !facts.Systemd {
		r.add("systemd", "use a system that boots with systemd", "systemd is not running")
	}
	if facts.Arch != "amd64" && facts.Arch != "arm64" {
		r.add("architecture", "use an amd64 or arm64 host", "the architecture is %s", facts.Arch)
	}
	if len(facts.MissingPrograms) > 0 {
		r.add("programs", "install iproute2, util-linux and coreutils", "cannot find %s", strings.Join(facts.MissingPrograms, ", "))
	}
	if name := facts.NodeName(); len(validation.IsDNS1123Subdomain(name)) > 0 || len(validation.IsValidLabelValue(name)) > 0 {
		r.add("hostname", "set one of up to 63 letters, digits, dots and dashes with hostnamectl", "the hostname %q cannot name a node", facts.Hostname)
	}
	holdsIP := slices.ContainsFunc(facts.Addresses, func(address LinkPrefix) bool { return address.Prefix.Addr() == r.host.IP })
	if r.host.IP.IsLoopback() || (!holdsIP && len(facts.Addresses) > 0) {
		r.add("address", "list the host by an address of its own that the other hosts can reach", "%s is not the address of one of its network links", r.host.IP)
	}
}

func (r *hostReport) checkSize(needs needs) {
	facts := r.host.Facts
	if facts.CPUs < needs.cpus {
		r.add("cpu", "give it more CPUs, or make it a node", "has %d CPU, and a %s needs %d", facts.CPUs, r.host.Role, needs.cpus)
	}
	if facts.Memory < needs.memory {
		r.add("memory", "give it more memory", "has %s of memory, and a %s needs %s", humanize.IBytes(facts.Memory), r.host.Role, humanize.IBytes(needs.memory))
	}
}

func (r *hostReport) checkBlank(needs needs) {
	facts := r.host.Facts
	if facts.DiskFree < needs.disk {
		r.add("disk", "free some space under /var/lib", "has %s of disk free, and a %s needs %s", humanize.IBytes(facts.DiskFree), r.host.Role, humanize.IBytes(needs.disk))
	}
	for _, port := range needs.ports {
		if slices.Contains(facts.Ports, port) {
			r.add("port", fmt.Sprintf("stop the program that `ss -ltnp sport = :%d` shows", port), "port %d is in use", port)
		}
	}
	if len(facts.Software) > 0 {
		r.add("foreign-software", "uninstall it or use another host; Slipway never replaces software that it did not install",
			"already has Docker, containerd or Kubernetes: %s", strings.Join(facts.Software, ", "))
	}
	// An external etcd may live on the same hosts, and Slipway never touches its data.
	data := slices.DeleteFunc(slices.Clone(facts.Data), func(dir string) bool { return r.kubeadm.ExternalEtcd() && dir == r.kubeadm.EtcdDataDir() })
	if len(data) > 0 {
		r.add("foreign-data", "move the contents away, or delete them if nobody needs them",
			"holds data of another installation in %s", strings.Join(data, ", "))
	}
}

func (r *hostReport) checkSubnets() {
	r.checkOverlap("the pod subnet", "networking.podSubnet in a ClusterConfiguration", r.cluster.PodSubnets...)
	r.checkOverlap("the service subnet", "networking.serviceSubnet in a ClusterConfiguration", r.cluster.ServiceSubnets...)
	r.checkOverlap("the VIP", "spec.vip", netip.PrefixFrom(r.cluster.VIP, r.cluster.VIP.BitLen()))
}

func (r *hostReport) checkOverlap(what, setting string, subnets ...netip.Prefix) {
	for _, subnet := range subnets {
		// A wider route, such as 10.0.0.0/8 through a gateway, is only a summary: ours take precedence.
		routes := slices.DeleteFunc(slices.Clone(r.host.Facts.Routes), func(route LinkPrefix) bool { return route.Prefix.Bits() < subnet.Bits() })
		for _, own := range slices.Concat(r.host.Facts.Addresses, routes) {
			if own.Prefix.Overlaps(subnet) {
				r.add("subnet", "choose another with "+setting, "%s %s overlaps %s on %s", what, subnet, own.Prefix.Masked(), own.Link)
				break
			}
		}
	}
}

// BelongsTo reports whether the host's record names this cluster.
func (h *Host) BelongsTo(clusterID string) bool {
	return h.Facts != nil && h.Facts.Record != nil && h.Facts.Record.ClusterID == clusterID
}

// Stage is empty for a host that is unread or unclaimed.
func (h *Host) Stage() protocol.Stage {
	if h.Facts == nil || h.Facts.Record == nil {
		return ""
	}
	return h.Facts.Record.Stage
}

// SealosClusters name those that sealos made the host a node of, whether or not it has been adopted since.
func (h *Host) SealosClusters() []string {
	if h.Facts == nil || (h.Facts.Record != nil && !h.Facts.Record.Adopted) {
		return nil
	}
	return h.Facts.Rootfses
}
