//go:build linux

package lab

import (
	"encoding/hex"
	"errors"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const hostInterface = "eth0"

func subnetOf(ip netip.Addr) netip.Prefix {
	if ip.Is4() {
		return netip.PrefixFrom(ip, 24)
	}
	return netip.PrefixFrom(ip, 64)
}

func cableName(ip netip.Addr) string { return "v" + hex.EncodeToString(macOf(ip)) }

// newCable is a tap device for a VM, and otherwise a pair whose far end is in the network namespace of the process.
func (h host) newCable(pid int) netlink.Link {
	attributes := netlink.NewLinkAttrs()
	attributes.Name = cableName(h.IP)
	if h.VM {
		return &netlink.Tuntap{LinkAttrs: attributes, Mode: netlink.TUNTAP_MODE_TAP}
	}
	pair := netlink.NewVeth(attributes)
	pair.PeerName, pair.PeerHardwareAddr, pair.PeerNamespace = hostInterface, macOf(h.IP), netlink.NsPid(pid)
	return pair
}

// plug joins the host whose first process this is to the bridge, and routes its subnet there.
func (h host) plug(pid int) error {
	return h.network.do(func() error {
		bridge, err := netlink.LinkByName(bridgeName)
		if err != nil {
			return err
		}
		cable := h.newCable(pid)
		cable.Attrs().MasterIndex = bridge.Attrs().Index
		if err := netlink.LinkAdd(cable); err != nil {
			return err
		}
		if h.IP.Is6() {
			err = errors.Join(
				writeSetting("/proc/sys/net/ipv6/conf/all/forwarding", "1"),
				netlink.AddrReplace(bridge, &netlink.Addr{IPNet: ipNet(subnetOf(gateway6)), Flags: unix.IFA_F_NODAD}),
			)
		}
		route := &netlink.Route{LinkIndex: bridge.Attrs().Index, Dst: ipNet(subnetOf(h.IP).Masked()), Scope: netlink.SCOPE_LINK}
		return errors.Join(err, netlink.LinkSetUp(cable), netlink.RouteReplace(route))
	})
}

func (n network) unplug(ip netip.Addr) error {
	return n.do(func() error {
		cable, err := netlink.LinkByName(cableName(ip))
		if err == nil {
			err = netlink.LinkDel(cable)
		}
		// The kernel removes the cable of a host that has shut itself down.
		if _, gone := errors.AsType[netlink.LinkNotFoundError](err); gone || errors.Is(err, unix.ENODEV) {
			return nil
		}
		return err
	})
}

// configureInterface sets up the host's end of the cable, from inside the host.
func configureInterface(ip netip.Addr) error {
	link, err := netlink.LinkByName(hostInterface)
	if err != nil {
		return err
	}
	address := &netlink.Addr{IPNet: ipNet(subnetOf(ip)), Flags: unix.IFA_F_NODAD}
	route := &netlink.Route{LinkIndex: link.Attrs().Index, Gw: Gateway.AsSlice(), Flags: int(netlink.FLAG_ONLINK)}
	if ip.Is6() {
		route.Gw = gateway6.AsSlice()
	}
	return errors.Join(
		// A new namespace copies this machine's setting, but a blank host does not forward.
		writeSetting("/proc/sys/net/ipv4/ip_forward", "0"),
		raiseLoopback(),
		netlink.LinkSetUp(link),
		netlink.AddrAdd(link, address),
		netlink.RouteAdd(route),
		dropBroadcastRoutes(link),
	)
}

// dropBroadcastRoutes frees the last address of the /24, which a host of a wider real subnet may have.
func dropBroadcastRoutes(link netlink.Link) error {
	filter := &netlink.Route{LinkIndex: link.Attrs().Index, Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_BROADCAST}
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, filter, netlink.RT_FILTER_OIF|netlink.RT_FILTER_TABLE|netlink.RT_FILTER_TYPE)
	for _, route := range routes {
		route.Flags = 0
		err = errors.Join(err, netlink.RouteDel(&route))
	}
	return err
}
