package clusterfile

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

// kubeadm's own bounds, which it would apply only after the hosts had been changed.
const (
	minServiceBits   = 4
	maxServiceBits   = 20
	maxNodeRangeBits = 16
)

// subnets is podSubnet or serviceSubnet. A default has no line, and a bad value no prefixes.
type subnets struct {
	field    string
	prefixes []netip.Prefix
	line     int
}

func (s subnets) describe(prefix netip.Prefix) string {
	if s.line == 0 {
		return fmt.Sprintf("the default %s %s", s.field, prefix)
	}
	return fmt.Sprintf("%s %s", s.field, prefix)
}

func (p *parser) readSubnets(configuration *yaml.Node, field, fallback string) subnets {
	given := cmp.Or(yamlfit.Take(configuration, "networking", field), yamlfit.String(fallback, 0))
	result := subnets{field: field, line: given.Line}
	var prefixes []netip.Prefix
	for word := range strings.SplitSeq(given.Value, ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(word))
		if err != nil || prefix.Addr().Is4In6() {
			p.Errorf(given.Line, "%s %q is not a CIDR block such as %s", field, word, fallback)
			return result
		}
		if slices.ContainsFunc(prefixes, func(other netip.Prefix) bool { return other.Addr().Is4() == prefix.Addr().Is4() }) {
			p.Errorf(given.Line, "%s takes at most one IPv4 and one IPv6 block", field)
			return result
		}
		prefixes = append(prefixes, prefix.Masked())
	}
	result.prefixes = prefixes
	return result
}

func (p *parser) checkSubnetsApart(pods, services subnets) {
	for _, pod := range pods.prefixes {
		for _, service := range services.prefixes {
			if pod.Overlaps(service) {
				p.Errorf(max(pods.line, services.line), "%s overlaps %s", pods.describe(pod), services.describe(service))
			}
		}
	}
}

func (p *parser) checkHostsOutside(s subnets) {
	for _, prefix := range s.prefixes {
		if i := slices.IndexFunc(p.cluster.Hosts, func(host Host) bool { return prefix.Contains(host.IP) }); i >= 0 {
			ip := p.cluster.Hosts[i].IP
			p.Errorf(cmp.Or(s.line, p.hosts.lines[ip]), "%s contains the host %s; choose another with networking.%s in a ClusterConfiguration document",
				s.describe(prefix), ip, s.field)
		}
	}
}

func (p *parser) checkServiceSubnetSize(services subnets) {
	for _, prefix := range services.prefixes {
		length := prefix.Addr().BitLen()
		if bits := length - prefix.Bits(); bits < minServiceBits || bits > maxServiceBits {
			p.Errorf(services.line, "%s must be between /%d and /%d", services.describe(prefix), length-maxServiceBits, length-minServiceBits)
		}
	}
}

// checkNodeRanges makes sure that the controller manager can give every host a range of pod addresses.
func (p *parser) checkNodeRanges(pods subnets, args *yaml.Node) {
	for _, prefix := range pods.prefixes {
		flag, fallback := "node-cidr-mask-size-ipv4", "24"
		if prefix.Addr().Is6() {
			flag, fallback = "node-cidr-mask-size-ipv6", "64"
		}
		given := cmp.Or(argValue(args, flag), argValue(args, "node-cidr-mask-size"), yamlfit.String(fallback, 0))
		mask, err := strconv.Atoi(given.Value)
		line, hosts := cmp.Or(pods.line, given.Line), len(p.cluster.Hosts)
		switch bits := mask - prefix.Bits(); {
		case err != nil || mask < 1 || mask > prefix.Addr().BitLen():
			p.Errorf(given.Line, "the node mask size for %s must be a whole number from 1 to %d", pods.describe(prefix), prefix.Addr().BitLen())
		case bits > maxNodeRangeBits:
			p.Errorf(line, "%s holds more than %d node ranges of /%d; make it smaller, or lower the controller manager's %s",
				pods.describe(prefix), 1<<maxNodeRangeBits, mask, flag)
		case bits < 0 || 1<<bits < hosts:
			p.Errorf(line, "%s is too small to give each of %d hosts a /%d; make it larger, or raise the controller manager's %s",
				pods.describe(prefix), hosts, mask, flag)
		}
	}
}

// argValue gives the last value of a flag in a fitted extraArgs list, or nil.
func argValue(args *yaml.Node, flag string) *yaml.Node {
	if args == nil {
		return nil
	}
	for _, arg := range slices.Backward(args.Content) {
		if name := yamlfit.Get(arg, "name"); name != nil && name.Value == flag {
			return yamlfit.Get(arg, "value")
		}
	}
	return nil
}
