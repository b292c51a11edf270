//go:build linux

package vip

import (
	"errors"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/agent/hostnet"
)

// syncRoute routes the VIP through the cluster's interface. A socket picks its route and source
// address before any translation, so without this it would take those of the default route, or fail
// where there is none. The VIP is never an address of the host, so the host never answers ARP for it.
func syncRoute(vip, nodeIP netip.Addr) error {
	attachment, err := hostnet.Locate(nodeIP)
	if err != nil {
		return err
	}
	routes, err := hostnet.VIPRoutes.List()
	if err != nil {
		return err
	}
	for _, route := range routes {
		if former := route.To.Addr(); former != vip {
			if err := retire(former); err != nil {
				return err
			}
		}
	}
	// Nor does it ask: while someone has flushed our rules, untranslated packets are
	// addressed to the interface they leave by, and the switch discards them.
	var pinned []hostnet.Neighbour
	if attachment.Ethernet() {
		self := hostnet.Neighbour{LinkIndex: attachment.Link.Index, Addr: vip}
		copy(self.MAC[:], attachment.Link.HardwareAddr)
		pinned = append(pinned, self)
	}
	if err := syncNeighbour(vip, pinned); err != nil {
		return err
	}
	return hostnet.VIPRoutes.Sync([]hostnet.Route{{To: hostnet.Single(vip), LinkIndex: attachment.Link.Index, Source: nodeIP}})
}

func syncNeighbour(vip netip.Addr, wanted []hostnet.Neighbour) error {
	return hostnet.SyncNeighbours(hostnet.Family(vip), func(n hostnet.Neighbour) bool { return n.Addr == vip }, wanted)
}

// retire removes what can be told to be ours only by its address.
func retire(vip netip.Addr) error {
	return errors.Join(removeIPVS(vip), syncNeighbour(vip, nil))
}
