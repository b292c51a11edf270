//go:build linux

package podnet

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
)

// node is what the pod network needs of a Node.
type node struct {
	podCIDRs    []netip.Prefix
	internalIPs []netip.Addr
}

// internalIP returns the node's address in the family of like, or the zero Addr.
func (n node) internalIP(like netip.Addr) netip.Addr {
	for _, addr := range n.internalIPs {
		if addr.Is4() == like.Is4() {
			return addr
		}
	}
	return netip.Addr{}
}

// podCIDR returns the node's range in the family of like, or the zero Prefix.
func (n node) podCIDR(like netip.Addr) netip.Prefix {
	for _, cidr := range n.podCIDRs {
		if cidr.Addr().Is4() == like.Is4() {
			return cidr
		}
	}
	return netip.Prefix{}
}

func (n node) equal(other node) bool {
	return slices.Equal(n.podCIDRs, other.podCIDRs) && slices.Equal(n.internalIPs, other.internalIPs)
}

// nodeObject is a Node as the API sends it.
type nodeObject struct {
	Metadata struct {
		Name            string `json:"name"`
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Spec struct {
		PodCIDRs []string `json:"podCIDRs"`
	} `json:"spec"`
	Status struct {
		Addresses []struct {
			Type    string `json:"type"`
			Address string `json:"address"`
		} `json:"addresses"`
	} `json:"status"`
}

// node leaves out what does not parse, so that one odd Node does not hide the others, and any
// range outside subnets, so that no Node can draw traffic meant for somewhere else.
func (o nodeObject) node(subnets []netip.Prefix) node {
	var n node
	for _, text := range o.Spec.PodCIDRs {
		cidr, err := netip.ParsePrefix(text)
		if err == nil && slices.ContainsFunc(subnets, func(s netip.Prefix) bool { return s.Contains(cidr.Addr()) && s.Bits() <= cidr.Bits() }) {
			n.podCIDRs = append(n.podCIDRs, cidr.Masked())
		}
	}
	for _, address := range o.Status.Addresses {
		if addr, err := netip.ParseAddr(address.Address); err == nil && address.Type == "InternalIP" {
			n.internalIPs = append(n.internalIPs, addr.Unmap())
		}
	}
	return n
}

// nodeSet holds the Nodes last heard of, by name.
type nodeSet struct {
	changed chan struct{}

	mu    sync.Mutex
	nodes map[string]node
}

func (s *nodeSet) snapshot() map[string]node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.nodes)
}

// replace reports whether nodes is news.
func (s *nodeSet) replace(nodes map[string]node) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nodes != nil && maps.EqualFunc(s.nodes, nodes, node.equal) {
		return false
	}
	s.nodes = nodes
	s.signal()
	return true
}

func (s *nodeSet) put(name string, n node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.nodes[name].equal(n) { // Most events are heartbeats.
		s.nodes[name] = n
		s.signal()
	}
}

func (s *nodeSet) remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.nodes, name)
	s.signal()
}

func (s *nodeSet) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}
