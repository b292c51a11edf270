//go:build linux

package hostnet

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// MAC is an Ethernet address that can be compared.
type MAC [6]byte

// Neighbour is a permanent ARP or NDP entry or, in the bridge family, a VXLAN forwarding entry.
type Neighbour struct {
	LinkIndex int
	Addr      netip.Addr
	MAC       MAC
}

// SyncNeighbours makes wanted the only permanent entries of family among those that ours selects.
func SyncNeighbours(family int, ours func(Neighbour) bool, wanted []Neighbour) error {
	found, err := netlink.NeighList(0, family)
	if err != nil {
		return fmt.Errorf("list neighbours: %w", err)
	}
	inPlace := make(map[Neighbour]bool, len(wanted))
	for _, neighbour := range wanted {
		inPlace[neighbour] = false
	}
	var errs []error
	for _, entry := range found {
		neighbour := Neighbour{LinkIndex: entry.LinkIndex, Addr: Addr(entry.IP)}
		copy(neighbour.MAC[:], entry.HardwareAddr)
		if entry.State&netlink.NUD_PERMANENT == 0 || !ours(neighbour) {
			continue
		}
		if _, ok := inPlace[neighbour]; ok {
			inPlace[neighbour] = true
		} else if err := netlink.NeighDel(neighbour.toKernel(family)); err != nil && !errors.Is(err, unix.ENOENT) {
			errs = append(errs, fmt.Errorf("delete the neighbour %s: %w", neighbour.Addr, err))
		} else {
			slog.Info("removed neighbour", "address", neighbour.Addr)
		}
	}
	for _, neighbour := range wanted {
		if inPlace[neighbour] {
			continue
		}
		if err := netlink.NeighSet(neighbour.toKernel(family)); err != nil {
			errs = append(errs, fmt.Errorf("add the neighbour %s: %w", neighbour.Addr, err))
		} else {
			inPlace[neighbour] = true
			slog.Info("added neighbour", "address", neighbour.Addr)
		}
	}
	return errors.Join(errs...)
}

func (n Neighbour) toKernel(family int) *netlink.Neigh {
	entry := &netlink.Neigh{Family: family, LinkIndex: n.LinkIndex, State: netlink.NUD_PERMANENT, IP: n.Addr.AsSlice(), HardwareAddr: n.MAC[:]}
	if family == unix.AF_BRIDGE {
		entry.Flags = netlink.NTF_SELF
	}
	return entry
}
