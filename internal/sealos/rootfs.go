package sealos

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// compatibleVersion is the sealos that an image is told it runs under.
const compatibleVersion = "v5.1.0"

// Environment is what an image's templates and commands see on a host. A patch builds on the rootfs, which may be nil.
func (i Image) Environment(rootfs *Image, cluster *clusterfile.Cluster, host clusterfile.Host) Env {
	env := slices.Concat(i.Env, i.Given, cluster.Env, host.Env)
	if i.Type == Application {
		return env
	}
	if rootfs != nil {
		env = slices.Concat(rootfs.Env, rootfs.Given, env, Env{"SEALOS_SYS_KUBE_VERSION=" + rootfs.Kubernetes})
	}
	return append(env, "defaultVIP="+cluster.VIP.String(), "SEALOS_SYS_SEALOS_VERSION="+compatibleVersion, "SEALOS_SYS_RUN_MODE="+strings.Join(host.Roles(), ","))
}

// CRISocket is where the rootfs's container runtime listens.
func (i Image) CRISocket() string {
	socket := cmp.Or(i.Env.Get("SEALOS_SYS_CRI_ENDPOINT"), "/run/containerd/containerd.sock")
	return "unix://" + strings.TrimPrefix(socket, "unix://")
}

// RegistrySettings describes the Registry.
const RegistrySettings = "etc/registry.yml"

// Registry is the one that a rootfs runs.
type Registry struct {
	Domain                   string
	Port                     uint16
	Username, Password, Data string
	// IP is set if the name is to stand for some other machine.
	IP netip.Addr
}

// Registry is nil if the rootfs runs none.
func (i Image) Registry(files Edited) (*Registry, error) {
	text, described := files.Read(RegistrySettings)
	if !described && i.Hooks[InitRegistry] == "" {
		return nil, nil
	}
	var given struct{ Domain, Port, Username, Password, Data, IP string }
	if yaml.Unmarshal(text, &given) != nil {
		// The library's message may quote the password.
		return nil, fmt.Errorf("etc/registry.yml of %s is not valid YAML once rendered; a quote or backslash in registryPassword does that", i.Name)
	}
	registry := &Registry{
		Domain: cmp.Or(given.Domain, "sealos.hub"), Data: path.Clean(cmp.Or(given.Data, "/var/lib/registry")),
		Username: cmp.Or(given.Username, "admin"), Password: cmp.Or(given.Password, "passw0rd"),
	}
	port, err := strconv.ParseUint(cmp.Or(given.Port, "5000"), 10, 16)
	if registry.Port = uint16(port); err == nil && given.IP != "" {
		host, _, _ := strings.Cut(given.IP, ":")
		registry.IP, err = netip.ParseAddr(host)
	}
	if err != nil || !path.IsAbs(registry.Data) || len(validation.IsDNS1123Subdomain(strings.ToLower(registry.Domain))) > 0 {
		return nil, fmt.Errorf("etc/registry.yml of %s needs a host name as domain, a number as port, an absolute path as data and, if any, an address as ip", i.Name)
	}
	return registry, nil
}

// AuditPolicy is the rootfs's file, and AuditPolicyPath where a master gets it.
const (
	AuditPolicy     = "statics/audit-policy.yml"
	AuditPolicyPath = "/etc/kubernetes/audit-policy.yml"
)

var (
	//go:embed defaults.yaml
	defaults []byte
	//go:embed audit.yaml
	auditDefaults []byte
)

// Settings are those that lie beneath the Clusterfile's: sealos's defaults, and over them the rootfs's etc/kubeadm.yml.
func (i Image) Settings(files Edited) (*clusterfile.Fragment, error) {
	text, _ := files.Read("etc/kubeadm.yml")
	settings, err := clusterfile.ParseFragment(i.Name+": etc/kubeadm.yml", text)
	if err != nil {
		return nil, err
	}
	layers := [][]byte{defaults, nil, settings.Kubeadm.Cluster}
	if _, audited := files.Read(AuditPolicy); audited {
		layers[1] = auditDefaults
	}
	settings.Kubeadm.Cluster, err = kubeadmapi.Overlay(layers...)
	return settings, err
}
