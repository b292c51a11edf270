//go:build linux

package podnet

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostnet"
)

const (
	tunnelName = "slipway-vxlan"
	tunnelPort = 4789
	tunnelVNI  = 7577
)

// tunnelledRange is a peer's pod range that is reached over VXLAN. Each node's end of the tunnel
// has the first address of its range, which host-local never hands out.
type tunnelledRange struct {
	cidr netip.Prefix
	// endpoint is the peer's address outside the tunnel.
	endpoint netip.Addr
	// source is our address inside it. Using it brings replies back through the tunnel too.
	source netip.Addr
}

func vxlanOverhead(nodeIP netip.Addr) int {
	if nodeIP.Is4() {
		return 50
	}
	return 70
}

// tunnelMAC lets every node work out every other's MAC address without publishing it.
func tunnelMAC(endpoint netip.Addr) hostnet.MAC {
	const multicast, locallyAdministered = 0x01, 0x02
	digest := sha256.Sum256(endpoint.AsSlice())
	mac := hostnet.MAC(digest[:])
	mac[0] = mac[0]&^multicast | locallyAdministered
	return mac
}

// syncTunnel keeps the VXLAN device for as long as any range needs it, and returns their routes.
func syncTunnel(nodeIP netip.Addr, mtu int, ranges []tunnelledRange) ([]hostnet.Route, error) {
	if len(ranges) == 0 {
		return nil, removeLink(tunnelName)
	}
	link, err := syncTunnelLink(nodeIP, mtu)
	if err != nil {
		return nil, fmt.Errorf("set up %s: %w", tunnelName, err)
	}
	index := link.Attrs().Index
	var routes []hostnet.Route
	var sources []netip.Addr
	neighbours := map[int][]hostnet.Neighbour{}
	for _, r := range ranges {
		gateway, mac := r.cidr.Addr(), tunnelMAC(r.endpoint)
		family := hostnet.Family(gateway)
		routes = append(routes, hostnet.Route{To: r.cidr, LinkIndex: index, Via: gateway, Source: r.source})
		sources = append(sources, r.source)
		neighbours[family] = append(neighbours[family], hostnet.Neighbour{LinkIndex: index, Addr: gateway, MAC: mac})
		neighbours[unix.AF_BRIDGE] = append(neighbours[unix.AF_BRIDGE], hostnet.Neighbour{LinkIndex: index, Addr: r.endpoint, MAC: mac})
	}
	errs := []error{syncTunnelAddresses(link, slices.Compact(sources))}
	onTunnel := func(n hostnet.Neighbour) bool { return n.LinkIndex == index }
	for _, family := range []int{unix.AF_BRIDGE, unix.AF_INET, unix.AF_INET6} {
		errs = append(errs, hostnet.SyncNeighbours(family, onTunnel, neighbours[family]))
	}
	return routes, errors.Join(errs...)
}

func syncTunnelLink(nodeIP netip.Addr, mtu int) (netlink.Link, error) {
	mac := tunnelMAC(nodeIP)
	link, err := findLink(tunnelName)
	if err != nil {
		return nil, err
	}
	if found, ok := link.(*netlink.Vxlan); ok && found.VxlanId == tunnelVNI && found.Port == tunnelPort &&
		hostnet.Addr(found.SrcAddr) == nodeIP && bytes.Equal(found.HardwareAddr, mac[:]) &&
		found.MTU == mtu && found.Flags&net.FlagUp != 0 {
		return found, nil
	}
	if err := removeLink(tunnelName); err != nil {
		return nil, err
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU, attrs.HardwareAddr, attrs.Flags = tunnelName, mtu, mac[:], net.FlagUp
	created := &netlink.Vxlan{LinkAttrs: attrs, VxlanId: tunnelVNI, Port: tunnelPort, SrcAddr: nodeIP.AsSlice()}
	if err := netlink.LinkAdd(created); err != nil {
		return nil, err
	}
	slog.Info("created link", "name", tunnelName, "mtu", mtu)
	return created, nil
}

func syncTunnelAddresses(link netlink.Link, wanted []netip.Addr) error {
	found, err := netlink.AddrList(link, netlink.FAMILY_ALL)
	if err != nil {
		return fmt.Errorf("list the addresses of %s: %w", tunnelName, err)
	}
	for _, held := range found {
		addr := hostnet.Addr(held.IP)
		if i := slices.Index(wanted, addr); i >= 0 {
			wanted = slices.Delete(wanted, i, i+1)
		} else if !addr.IsLinkLocalUnicast() {
			if err := netlink.AddrDel(link, &held); err != nil {
				return fmt.Errorf("remove %s from %s: %w", addr, tunnelName, err)
			}
			slog.Info("removed address", "link", tunnelName, "address", addr)
		}
	}
	for _, addr := range wanted {
		if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: hostnet.IPNet(hostnet.Single(addr)), Flags: unix.IFA_F_NODAD}); err != nil {
			return fmt.Errorf("add %s to %s: %w", addr, tunnelName, err)
		}
		slog.Info("added address", "link", tunnelName, "address", addr)
	}
	return nil
}

// findLink returns nil if there is no such link.
func findLink(name string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if errors.As(err, &netlink.LinkNotFoundError{}) {
		return nil, nil
	}
	return link, err
}

func removeLink(name string) error {
	link, err := findLink(name)
	if link == nil {
		return err
	}
	if err := netlink.LinkDel(link); err != nil {
		return fmt.Errorf("delete %s: %w", name, err)
	}
	slog.Info("removed link", "name", name)
	return nil
}
