//go:build linux

package daemon

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostnet"
)

// machine is a network namespace: a host, a pod, a router or a switch.
type machine struct {
	t  *testing.T
	ns netns.NsHandle
	*netlink.Handle
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	needNamespaces(t)
	m := &machine{t: t}
	returnHome := leaveNamespace(t)
	defer returnHome()
	var err error
	m.ns, err = netns.New()
	must(t, err)
	m.Handle, err = netlink.NewHandle(unix.NETLINK_ROUTE)
	must(t, err)
	t.Cleanup(func() { m.Close(); m.ns.Close() })
	for name, value := range map[string]string{
		"ipv4/ip_forward": "1", "ipv6/conf/all/forwarding": "1", "ipv6/conf/default/accept_dad": "0",
		"ipv4/conf/all/rp_filter": "1", "ipv4/conf/default/rp_filter": "1", // Strict, to expose asymmetric paths.
	} {
		must(t, os.WriteFile("/proc/sys/net/"+name, []byte(value), 0o644))
	}
	must(t, m.LinkSetUp(m.link("lo")))
	return m
}

func leaveNamespace(t *testing.T) (returnHome func()) {
	runtime.LockOSThread()
	home, err := netns.Get()
	must(t, err)
	return func() {
		defer home.Close()
		must(t, netns.Set(home))
		runtime.UnlockOSThread()
	}
}

// inside runs f in the namespace. Sockets and processes that f creates stay there.
func (m *machine) inside(f func()) {
	returnHome := leaveNamespace(m.t)
	defer returnHome()
	must(m.t, netns.Set(m.ns))
	f()
}

func (m *machine) link(name string) netlink.Link {
	m.t.Helper()
	link, err := m.LinkByName(name)
	must(m.t, err)
	return link
}

func (m *machine) addAddresses(link string, prefixes ...string) {
	m.t.Helper()
	for _, prefix := range prefixes {
		must(m.t, m.AddrAdd(m.link(link), &netlink.Addr{IPNet: hostnet.IPNet(netip.MustParsePrefix(prefix)), Flags: unix.IFA_F_NODAD}))
	}
}

func (m *machine) addDefaultRoute(via string) {
	m.t.Helper()
	must(m.t, m.RouteAdd(&netlink.Route{Gw: net.ParseIP(via)}))
}

// segment is a bridge that machines can be plugged into.
type segment struct {
	owner  *machine
	bridge string
	ports  map[*machine]string
}

func newSegment(owner *machine, bridge string, prefixes ...string) *segment {
	must(owner.t, owner.LinkAdd(&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridge, Flags: net.FlagUp}}))
	owner.addAddresses(bridge, prefixes...)
	return &segment{owner: owner, bridge: bridge, ports: map[*machine]string{}}
}

// newLAN makes a switch that, like a real one, neither tracks nor translates what crosses it.
func newLAN(t *testing.T) *segment { return newSegment(newMachine(t), "switch") }

func (s *segment) plug(m *machine, name string, prefixes ...string) *machine {
	port := fmt.Sprintf("port%d", len(s.ports))
	s.ports[m] = port
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.Flags, attrs.MasterIndex = port, net.FlagUp, s.owner.link(s.bridge).Attrs().Index
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerNamespace = name, netlink.NsFd(m.ns)
	must(m.t, s.owner.LinkAdd(veth))
	must(m.t, m.LinkSetUp(m.link(name)))
	m.addAddresses(name, prefixes...)
	eventually(m.t, "the link is up", func() error {
		for _, link := range []netlink.Link{m.link(name), s.owner.link(port), s.owner.link(s.bridge)} {
			if state := link.Attrs().OperState; state != netlink.OperUp && state != netlink.OperUnknown {
				return fmt.Errorf("%s is %s", link.Attrs().Name, state)
			}
		}
		return nil
	})
	return m
}

func (s *segment) newHost(prefixes ...string) *machine {
	return s.plug(newMachine(s.owner.t), "eth0", prefixes...)
}

// powerOff makes m fall silent, with no reset and no ICMP error.
func (s *segment) powerOff(m *machine) {
	must(m.t, s.owner.LinkSetNoMaster(s.owner.link(s.ports[m])))
}

func (s *segment) powerOn(m *machine) {
	must(m.t, s.owner.LinkSetMaster(s.owner.link(s.ports[m]), s.owner.link(s.bridge)))
}

func (m *machine) dial(address string) (conn net.Conn, err error) {
	m.inside(func() { conn, err = net.DialTimeout("tcp", address, 2*time.Second) })
	return conn, err
}

func (m *machine) listen(network, address string) (listener net.Listener) {
	m.inside(func() {
		var err error
		listener, err = net.Listen(network, address)
		must(m.t, err)
	})
	m.t.Cleanup(func() { listener.Close() })
	return listener
}

func (m *machine) nftables() *nftables.Conn {
	conn, err := nftables.New(nftables.WithNetNSFd(int(m.ns)))
	must(m.t, err)
	return conn
}

func (m *machine) flushRuleset() {
	conn := m.nftables()
	conn.FlushRuleset()
	must(m.t, conn.Flush())
}

func (m *machine) routesOf(owner hostnet.Owner) []netlink.Route {
	routes, err := m.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Protocol: netlink.RouteProtocol(owner)}, netlink.RT_FILTER_PROTOCOL)
	must(m.t, err)
	return routes
}

// inventory lists the machine's links, addresses, routes, fixed neighbours, rules and IPVS services.
func (m *machine) inventory() []string {
	var items []string
	note := func(format string, args ...any) { items = append(items, fmt.Sprintf(format, args...)) }
	links, err := m.LinkList()
	must(m.t, err)
	for _, link := range links {
		note("link %d %s", link.Attrs().Index, link.Attrs().Name)
	}
	addresses, err := m.AddrList(nil, netlink.FAMILY_ALL)
	must(m.t, err)
	for _, address := range addresses {
		if !address.IP.IsLinkLocalUnicast() { // The kernel adds these in its own time.
			note("address %s", address.IPNet)
		}
	}
	routes, err := m.RouteList(nil, netlink.FAMILY_ALL)
	must(m.t, err)
	for _, route := range routes {
		if !route.Dst.IP.IsLinkLocalUnicast() {
			note("route %s via %s dev %d", route.Dst, route.Gw, route.LinkIndex)
		}
	}
	neighbours, err := m.NeighList(0, netlink.FAMILY_ALL)
	must(m.t, err)
	for _, neighbour := range neighbours {
		if neighbour.State&netlink.NUD_PERMANENT != 0 {
			note("neighbour %s", neighbour.IP)
		}
	}
	conn := m.nftables()
	tables, err := conn.ListTables()
	must(m.t, err)
	for _, table := range tables {
		note("table %d %s", table.Family, table.Name)
	}
	chains, err := conn.ListChains()
	must(m.t, err)
	for _, chain := range chains {
		rules, err := conn.GetRules(chain.Table, chain)
		must(m.t, err)
		note("chain %s %s with %d rules", chain.Table.Name, chain.Name, len(rules))
	}
	for _, service := range m.ipvsServices() {
		note("ipvs %s %d", service.Address, service.Port)
	}
	slices.Sort(items)
	return items
}
