package clusterfile

import (
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

// Fragment is the documents that need no Cluster, as a sealos image's config.yml and etc/kubeadm.yml hold them.
// What they leave unsaid is zero.
type Fragment struct {
	Configs                    []Config
	Kubeadm                    Kubeadm
	APIPort                    uint16
	PodSubnets, ServiceSubnets []netip.Prefix
}

// ParseFragment is Parse for Config and kubeadm documents. It drops the warnings. With an error, the Fragment is empty.
func ParseFragment(name string, data []byte) (*Fragment, error) {
	p, err := newParser(source{name: name, data: data})
	if err != nil {
		return &Fragment{}, err
	}
	roots, _ := p.documents()
	documents := p.sortDocuments(roots)
	trees := p.fitKubeadm(documents.single)
	var fragment Fragment
	if port := yamlfit.Take(trees[kindInit], "localAPIEndpoint", "bindPort"); port != nil {
		p.readAPIPort(port)
		fragment.APIPort = p.cluster.APIPort
	}
	if pods := p.readSubnets(trees[kindClusterConfiguration], "podSubnet", sealosPodSubnet); pods.line > 0 {
		fragment.PodSubnets = pods.prefixes
	}
	if services := p.readSubnets(trees[kindClusterConfiguration], "serviceSubnet", defaultServiceSubnet); services.line > 0 {
		fragment.ServiceSubnets = services.prefixes
	}
	p.dropForcedSettings(trees)
	p.storeKubeadm(trees)
	fragment.Kubeadm, fragment.Configs = p.cluster.Kubeadm, p.readConfigs(documents.repeated[kindConfig])
	if _, err := p.outcome(); err != nil {
		return &Fragment{}, err
	}
	return &fragment, nil
}
