//go:build linux

package vip

import (
	"net/netip"

	"github.com/google/nftables"

	"github.com/slipway-k8s/slipway/internal/agent/hostnet"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

const (
	tableName = "slipway-vip"
	// dnatPriority is just ahead of kube-proxy's chains.
	dnatPriority = -110
)

type nftablesBackend struct {
	vip   netip.AddrPort
	table *nft.Table
}

// NFTablesBackend balances with DNAT rules alone.
func NFTablesBackend(vip netip.AddrPort) Backend {
	return &nftablesBackend{vip: vip, table: nft.NewTable(tableName, vip.Addr())}
}

func (b *nftablesBackend) steer(serving []netip.Addr) error {
	fromHost := dnatChain("from-host", nftables.ChainHookOutput, b.vip, serving)
	return b.table.Sync(append(commonChains(b.vip, serving), fromHost))
}

// The rules name only the serving masters; the rest is in conntrack.
func (*nftablesBackend) forget([]netip.Addr) error { return nil }

// commonChains serve pods, which IPVS would see only if the VIP were an address of the host,
// and stop whatever is still addressed to the VIP after translation. That includes the rest of
// a flushed connection, whose client so gets a reset.
func commonChains(vip netip.AddrPort, serving []netip.Addr) []nft.Chain {
	toVIP := nft.Rule{}.To(hostnet.Single(vip.Addr()))
	guard := []nft.Rule{toVIP.TCP().Reset(), toVIP.Drop()}
	return []nft.Chain{
		dnatChain("from-pods", nftables.ChainHookPrerouting, vip, serving),
		{Name: "guard-host", Type: nftables.ChainTypeFilter, Hook: nftables.ChainHookOutput, Rules: guard},
		{Name: "guard-pods", Type: nftables.ChainTypeFilter, Hook: nftables.ChainHookForward, Rules: guard},
	}
}

// dnatChain is a round robin: of n masters the first takes one connection in n,
// the second one in n-1 of the rest, and so on.
func dnatChain(name string, hook *nftables.ChainHook, vip netip.AddrPort, serving []netip.Addr) nft.Chain {
	chain := nft.Chain{Name: name, Type: nftables.ChainTypeNAT, Hook: hook, Priority: dnatPriority}
	opening := nft.Rule{}.To(hostnet.Single(vip.Addr())).Opening(vip.Port())
	for i, master := range serving {
		chain.Rules = append(chain.Rules, opening.Every(len(serving)-i).DNAT(master))
	}
	return chain
}
