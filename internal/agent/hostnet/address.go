//go:build linux

// Package hostnet reads a host's addresses and keeps the routes and neighbours that the agent owns.
package hostnet

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
)

// Attachment is where one of the host's addresses is configured.
type Attachment struct {
	Link *netlink.LinkAttrs
	// Prefix is the address with the length of its subnet.
	Prefix netip.Prefix
}

// Locate finds the interface that holds addr.
func Locate(addr netip.Addr) (Attachment, error) {
	held, err := netlink.AddrList(nil, Family(addr))
	if err != nil {
		return Attachment{}, fmt.Errorf("list addresses: %w", err)
	}
	for _, candidate := range held {
		if prefix := Prefix(candidate.IPNet); prefix.Addr() == addr {
			link, err := netlink.LinkByIndex(candidate.LinkIndex)
			if err != nil {
				return Attachment{}, fmt.Errorf("read the interface of %s: %w", addr, err)
			}
			return Attachment{Link: link.Attrs(), Prefix: prefix}, nil
		}
	}
	return Attachment{}, fmt.Errorf("no interface has the address %s", addr)
}

// Ethernet tells an interface with link-layer neighbours from a tunnel such as WireGuard.
func (a Attachment) Ethernet() bool {
	return a.Link.EncapType == "ether" && a.Link.Flags&net.FlagPointToPoint == 0
}

// Family is netlink's number for the address family of addr.
func Family(addr netip.Addr) int {
	if addr.Is4() {
		return netlink.FAMILY_V4
	}
	return netlink.FAMILY_V6
}

// Single is the prefix that holds only addr.
func Single(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr, addr.BitLen()) }

// Addr converts from netlink's representation. A nil ip gives the zero Addr.
func Addr(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip)
	return addr.Unmap()
}

// Prefix converts from netlink's representation, keeping the host bits.
func Prefix(network *net.IPNet) netip.Prefix {
	if network == nil {
		return netip.Prefix{}
	}
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(Addr(network.IP), bits)
}

// IPNet converts to netlink's representation, keeping the host bits.
func IPNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}
