package clusterfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

// forcedSetting is a kubeadm field whose value Slipway decides.
type forcedSetting struct {
	kind kind
	path string
	// used lists the values that say what will happen anyway, and so need no warning.
	used   []string
	reason string
}

func (c *Cluster) forcedSettings() []forcedSetting {
	const (
		socket        = "/run/containerd/containerd.sock"
		ownAddress    = "each master advertises its address in spec.hosts"
		ownName       = "each node is named after its host"
		ownContainerd = "nodes use containerd at " + socket
	)
	sockets := []string{socket, "/var" + socket, "unix://" + socket, "unix:///var" + socket}
	endpoint := fmt.Sprintf("apiserver.cluster.local:%d", c.APIPort)
	var masters, versions []string
	for _, master := range c.HostsWithRole(Master) {
		masters = append(masters, master.IP.String())
	}
	if len(c.Images) > 0 {
		name := c.Images[0].Name
		version, _, _ := strings.Cut(strings.TrimPrefix(name[strings.LastIndex(name, ":")+1:], "v"), "-")
		versions = []string{version, "v" + version}
	}
	return []forcedSetting{
		{kindClusterConfiguration, "kubernetesVersion", versions, "the version is that of the image"},
		{kindClusterConfiguration, "controlPlaneEndpoint", []string{endpoint}, "the endpoint is " + endpoint + "; add other names to apiServer.certSANs"},
		{kindClusterConfiguration, "certificatesDir", []string{"/etc/kubernetes/pki"}, "certificates are kept in /etc/kubernetes/pki"},
		{kindInit, "localAPIEndpoint.advertiseAddress", masters, ownAddress},
		{kindInit, "nodeRegistration.name", nil, ownName},
		{kindInit, "nodeRegistration.criSocket", sockets, ownContainerd},
		{kindJoin, "controlPlane.localAPIEndpoint.advertiseAddress", masters, ownAddress},
		{kindJoin, "controlPlane.localAPIEndpoint.bindPort", []string{strconv.Itoa(int(c.APIPort))}, "every master uses the bindPort of InitConfiguration"},
		{kindJoin, "nodeRegistration.name", nil, ownName},
		{kindJoin, "nodeRegistration.criSocket", sockets, ownContainerd},
		{kindJoin, "discovery", nil, "Slipway gives joining hosts their credentials"},
	}
}

func (p *parser) dropForcedSettings(trees kubeadmTrees) {
	for _, setting := range p.cluster.forcedSettings() {
		given := yamlfit.Take(trees[setting.kind], strings.Split(setting.path, ".")...)
		if given != nil && !slices.Contains(setting.used, given.Value) {
			p.Warnf(given.Line, "%s is ignored: %s", setting.path, setting.reason)
		}
	}
}
