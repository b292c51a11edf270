//go:build linux

// Package podnet keeps the default pod network: its CNI config, masquerading, and routes between nodes.
package podnet

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/hostnet"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

// Network keeps this host's part of the pod network in step with the Nodes.
type Network struct {
	nodeName   string
	nodeIP     netip.Addr
	dirs       Dirs
	nodes      *nodeSet
	masquerade []masquerade
}

// Start follows the cluster's Nodes until ctx ends.
func Start(ctx context.Context, cfg config.Config, dirs Dirs) *Network {
	n := &Network{nodeName: cfg.NodeName, nodeIP: cfg.NodeIP, dirs: dirs, nodes: &nodeSet{changed: make(chan struct{}, 1)}}
	for _, subnet := range cfg.PodNetwork.Subnets {
		n.masquerade = append(n.masquerade, newMasquerade(subnet))
	}
	go newWatcher(cfg, n.nodes).run(ctx)
	return n
}

// Changed signals that the Nodes changed, so that Sync is due.
func (n *Network) Changed() <-chan struct{} { return n.nodes.changed }

// Sync repairs whatever differs from what the Nodes last heard of call for.
func (n *Network) Sync() error {
	var errs []error
	for _, m := range n.masquerade {
		errs = append(errs, m.sync())
	}
	return errors.Join(append(errs, n.syncNodes())...)
}

func (n *Network) syncNodes() error {
	peers := n.nodes.snapshot()
	self := peers[n.nodeName]
	if len(self.podCIDRs) == 0 {
		return nil // Whatever an earlier run set up stays until we know better.
	}
	delete(peers, n.nodeName)
	underlay, err := hostnet.Locate(n.nodeIP)
	if err != nil {
		return err
	}
	// Pods leave room for VXLAN even where none is in use: a running pod's MTU
	// cannot follow when a node in another subnet joins.
	mtu := underlay.Link.MTU - vxlanOverhead(n.nodeIP)
	routes, tunnelled := n.choosePaths(self, peers, underlay)
	tunnelRoutes, tunnelErr := syncTunnel(n.nodeIP, mtu, tunnelled)
	routeErr := hostnet.PodRoutes.Sync(append(routes, tunnelRoutes...))
	return errors.Join(tunnelErr, routeErr, syncCNIConfig(n.dirs, self.podCIDRs, mtu))
}

// choosePaths routes a peer's range directly if the two nodes have addresses of its family in one
// Ethernet subnet. The peer applies the same test to the same two addresses.
func (n *Network) choosePaths(self node, peers map[string]node, underlay hostnet.Attachment) ([]hostnet.Route, []tunnelledRange) {
	var direct []hostnet.Route
	var tunnelled []tunnelledRange
	claimed := map[netip.Prefix]bool{}
	names := slices.Sorted(maps.Keys(peers))
	for _, own := range self.podCIDRs {
		claimed[own] = true
		segment := underlay
		if own.Addr().Is4() != n.nodeIP.Is4() {
			// Without an address of this family the segment is empty, and all peers are tunnelled.
			segment, _ = hostnet.Locate(self.internalIP(own.Addr()))
		}
		for _, name := range names {
			peer := peers[name]
			cidr, nextHop, endpoint := peer.podCIDR(own.Addr()), peer.internalIP(own.Addr()), peer.internalIP(n.nodeIP)
			// A Node with our own address is left over from before this host was renamed.
			if !cidr.IsValid() || claimed[cidr] || !endpoint.IsValid() || endpoint == n.nodeIP {
				continue
			}
			claimed[cidr] = true
			if segment.Prefix.Contains(nextHop) && segment.Ethernet() {
				direct = append(direct, hostnet.Route{To: cidr, LinkIndex: segment.Link.Index, Via: nextHop, Source: segment.Prefix.Addr()})
			} else {
				tunnelled = append(tunnelled, tunnelledRange{cidr: cidr, endpoint: endpoint, source: own.Addr()})
			}
		}
	}
	return direct, tunnelled
}

// Remove undoes all that a Network did, and what the CNI plugins did on its behalf.
func Remove(dirs Dirs) error {
	return errors.Join(
		removeCNIFiles(dirs),
		hostnet.PodRoutes.Sync(nil),
		removeLink(tunnelName),
		removeLink(bridgeName),
		nft.Remove(tableName),
	)
}
