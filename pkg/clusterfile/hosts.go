package clusterfile

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

var (
	roleWords = map[string]Role{"master": Master, "control-plane": Master, "node": Node, "worker": Node}
	// usualRoleWords adds the words that sealos files carry beside a role.
	usualRoleWords = []string{"master", "node", "worker", "control-plane", "registry", "amd64", "arm64"}
)

// hostIndex remembers where each address was listed.
type hostIndex struct {
	lines map[netip.Addr]int
	// listed counts repeats too, so that they cannot be used to get past the limit.
	listed int
}

// readHosts does not take a file for one about this machine if an unknown key may be its hosts, misspelt or misplaced.
func (p *parser) readHosts(groups []hostGroup, line int, hasUnknownKeys bool) {
	p.hosts.lines = map[netip.Addr]int{}
	if len(groups) == 0 && !hasUnknownKeys && !p.Rejected("spec.hosts[]") {
		p.readThisMachine(line)
		return
	}
	errorsBefore := len(p.Errors)
	for _, group := range groups {
		if !p.readGroup(group, line) {
			return
		}
	}
	if len(p.Errors) > errorsBefore || p.Rejected("spec.hosts[].ips[]") || p.Rejected("spec.hosts[].roles[]") {
		return
	}
	switch masters := len(p.cluster.HostsWithRole(Master)); {
	case masters == 0:
		p.Errorf(line, "no master: spec.hosts needs at least one address with the role master")
	case masters%2 == 0:
		p.Warnf(line, "%d masters survive no more failures than %d; use an odd number, not an even one", masters, masters-1)
	}
}

// readGroup returns false once there are too many hosts.
func (p *parser) readGroup(group hostGroup, line int) bool {
	if located := slices.Concat(group.Roles, group.IPs); len(located) > 0 {
		line = located[0].Line
	}
	if len(group.IPs) == 0 {
		if !p.Rejected("spec.hosts[].ips[]") {
			p.Warnf(line, "a host group with no ips is ignored")
		}
		return true
	}
	inherited := p.cluster.SSH
	if group.SSH.Inherit != nil && !*group.SSH.Inherit {
		inherited = defaultSSH
	}
	model := Host{
		Role:       p.readRole(group.Roles, line),
		OtherRoles: otherRoles(group.Roles),
		SSH:        inherited.OverriddenBy(p.readSSH(group.SSH)),
		Env:        slices.Clip(p.readEnv(group.Env)),
		Labels:     p.readLabels(group.Labels),
		Taints:     slices.Clip(p.readTaints(group.Taints)),
	}
	for _, item := range group.IPs {
		addresses, err := expandList(item.Value, maxHosts-p.hosts.listed)
		if err != nil {
			p.Errorf(item.Line, "%v", err)
		}
		if errors.Is(err, errTooManyHosts) {
			return false
		}
		for _, address := range addresses {
			p.addHost(model, address, item.Line)
		}
	}
	return true
}

func (p *parser) addHost(host Host, address netip.AddrPort, line int) {
	p.hosts.listed++
	if first, repeated := p.hosts.lines[address.Addr()]; repeated {
		p.Errorf(line, "%s is already listed on line %d", address.Addr(), first)
		return
	}
	p.hosts.lines[address.Addr()] = line
	host.IP = address.Addr()
	host.SSH.Port = cmp.Or(address.Port(), host.SSH.Port)
	host.Labels = maps.Clone(host.Labels)
	p.cluster.Hosts = append(p.cluster.Hosts, host)
}

func (p *parser) readRole(words []text, line int) Role {
	var role Role
	for _, word := range words {
		folded := yamlfit.Fold(word.Value)
		if named, isRole := roleWords[folded]; isRole {
			if role != "" && role != named {
				p.Errorf(word.Line, "a host is a master or a node, not both")
			}
			role = named
		} else if hint := yamlfit.Suggest(folded, usualRoleWords); hint != "" && !slices.Contains(usualRoleWords, folded) {
			p.Warnf(word.Line, "unknown role %q has no effect%s", word.Value, hint)
		}
	}
	if role == "" && !p.Rejected("spec.hosts[].roles[]") {
		p.Errorf(line, "these hosts need the role master or node")
	}
	return role
}

func otherRoles(words []text) (others []string) {
	for _, word := range words {
		if folded := yamlfit.Fold(word.Value); roleWords[folded] == "" && folded != "" {
			others = append(others, folded)
		}
	}
	return slices.Clip(others)
}
