package clusterfile

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

const (
	defaultVIP           = "10.103.97.2"
	defaultAPIPort       = 6443
	defaultPodSubnet     = "10.128.0.0/11"
	sealosPodSubnet      = "100.64.0.0/10"
	defaultServiceSubnet = "10.96.0.0/22"
)

func (p *parser) readNetwork(spec specSection, trees kubeadmTrees) {
	// A sealos image leaves the pod network to an application image.
	networkDefault, podDefault := NetworkNone, sealosPodSubnet
	if images := p.cluster.Images; len(images) == 0 || slices.ContainsFunc(images, Image.IsOwn) {
		networkDefault, podDefault = NetworkDefault, defaultPodSubnet
	}
	p.readNetworkProvider(spec.Network, networkDefault)
	p.readAPIPort(yamlfit.Take(trees[kindInit], "localAPIEndpoint", "bindPort"))
	configuration := trees[kindClusterConfiguration]
	pods := p.readSubnets(configuration, "podSubnet", podDefault)
	services := p.readSubnets(configuration, "serviceSubnet", defaultServiceSubnet)
	p.cluster.PodSubnets, p.cluster.ServiceSubnets = pods.prefixes, services.prefixes
	p.cluster.Defaulted.PodSubnets, p.cluster.Defaulted.ServiceSubnets = pods.line == 0, services.line == 0

	p.checkSubnetsApart(pods, services)
	p.checkHostsOutside(pods)
	p.checkHostsOutside(services)
	p.checkNodeRanges(pods, yamlfit.Get(configuration, "controllerManager", "extraArgs"))
	p.checkServiceSubnetSize(services)
	p.readVIP(p.chooseVIP(spec), pods, services)
}

func (p *parser) readNetworkProvider(given text, fallback Network) {
	p.cluster.Network = cmp.Or(Network(yamlfit.Fold(given.Value)), fallback)
	if p.cluster.Network != NetworkDefault && p.cluster.Network != NetworkNone {
		p.Errorf(given.Line, "spec.network must be default or none, not %q", given.Value)
	}
}

func (p *parser) readAPIPort(given *yaml.Node) {
	p.cluster.APIPort, p.cluster.Defaulted.APIPort = defaultAPIPort, given == nil
	if given == nil {
		return
	}
	port, err := strconv.ParseUint(given.Value, 10, 16)
	if err != nil {
		p.Errorf(given.Line, "localAPIEndpoint.bindPort must be a port from 1 to 65535")
		return
	}
	// kubeadm too takes 0 for unset.
	p.cluster.APIPort = cmp.Or(uint16(port), defaultAPIPort)
}

// chooseVIP prefers spec.vip to sealos's defaultVIP variable. The default has no line.
func (p *parser) chooseVIP(spec specSection) text {
	var variable text
	for _, item := range append(texts(p.cluster.GivenEnv...), spec.Env...) {
		if key, value, _ := strings.Cut(item.Value, "="); strings.TrimSpace(key) == "defaultVIP" {
			variable = text{Value: value, Line: item.Line}.Trimmed()
		}
	}
	field := spec.VIP.Trimmed()
	if field.Value != "" && variable.Value != "" && field.Value != variable.Value {
		p.Warnf(variable.Line, "defaultVIP is ignored: spec.vip is set on line %d", field.Line)
	}
	for _, choice := range []text{field, variable} {
		if choice.Value != "" {
			return choice
		}
	}
	p.cluster.Defaulted.VIP = true
	return text{Value: defaultVIP}
}

func (p *parser) readVIP(given text, taken ...subnets) {
	vip, ok := parseIP(given.Value)
	if !ok || !vip.IsGlobalUnicast() && !vip.IsLinkLocalUnicast() {
		p.Errorf(given.Line, "the VIP %q must be a unicast IP address with no port, and not loopback", given.Value)
		return
	}
	p.cluster.VIP = vip
	const remedy = "set spec.vip to an address that nothing uses"
	if line, isHost := p.hosts.lines[vip]; isHost {
		p.Errorf(cmp.Or(given.Line, line), "the VIP %s is also the host on line %d; %s", vip, line, remedy)
	}
	for _, s := range taken {
		for _, prefix := range s.prefixes {
			if prefix.Contains(vip) {
				p.Errorf(cmp.Or(given.Line, s.line), "the VIP %s is inside %s; %s", vip, s.describe(prefix), remedy)
			}
		}
	}
}

func joinPrefixes(prefixes []netip.Prefix) string {
	words := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		words[i] = prefix.String()
	}
	return strings.Join(words, ",")
}
