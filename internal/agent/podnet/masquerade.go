//go:build linux

package podnet

import (
	"net/netip"

	"github.com/google/nftables"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

const (
	tableName = "slipway-pods"
	// masqueradePriority is just after kube-proxy's and portmap's chains.
	masqueradePriority = 110
)

// masquerade hides pods behind their host when they talk to anything outside the pod subnet.
type masquerade struct {
	subnet netip.Prefix
	table  *nft.Table
}

func newMasquerade(subnet netip.Prefix) masquerade {
	return masquerade{subnet: subnet, table: nft.NewTable(tableName, subnet.Addr())}
}

func (m masquerade) sync() error {
	multicast := netip.MustParsePrefix("ff00::/8")
	if m.subnet.Addr().Is4() {
		multicast = netip.MustParsePrefix("224.0.0.0/4")
	}
	return m.table.Sync([]nft.Chain{{
		Name:     "leaving",
		Type:     nftables.ChainTypeNAT,
		Hook:     nftables.ChainHookPostrouting,
		Priority: masqueradePriority,
		Rules:    []nft.Rule{nft.Rule{}.From(m.subnet).NotTo(m.subnet).NotTo(multicast).Masquerade()},
	}})
}
