//go:build linux

package daemon

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/hostnet"
)

// site is two dual-stack segments joined by a router that knows nothing of pods.
// Segment s has the subnets 192.168.s.0/24 and fd00:s::/64.
type site struct {
	t        *testing.T
	keys     pki
	api      *nodeAPI
	master   *master
	segments map[int]*segment
	// ipv6Underlay makes the nodes' first addresses IPv6.
	ipv6Underlay bool
}

func newSite(t *testing.T, ipv6Underlay bool) *site {
	s := &site{t: t, ipv6Underlay: ipv6Underlay, segments: map[int]*segment{7: newLAN(t), 8: newLAN(t)}, keys: newPKI(t), api: newNodeAPI()}
	router := newMachine(t)
	for number, lan := range s.segments {
		lan.plug(router, fmt.Sprint("eth", number), fmt.Sprintf("192.168.%d.254/24", number), fmt.Sprintf("fd00:%d::254/64", number))
	}
	m, addresses := s.newHost(7, 100)
	s.master = newMaster(m, netip.MustParseAddr(addresses[0]), s.keys, s.api)
	return s
}

func (s *site) newHost(segment, host int) (*machine, []string) {
	addresses := []string{fmt.Sprintf("192.168.%d.%d", segment, host), fmt.Sprintf("fd00:%d::%d", segment, host)}
	m := s.segments[segment].newHost(addresses[0]+"/24", addresses[1]+"/64")
	m.addDefaultRoute(fmt.Sprintf("192.168.%d.254", segment))
	m.addDefaultRoute(fmt.Sprintf("fd00:%d::254", segment))
	if s.ipv6Underlay {
		slices.Reverse(addresses)
	}
	return m, addresses
}

// node number n has the pod ranges 10.128.n.0/24 and fd00:128:0:n::/64.
type node struct {
	*agent
	number    int
	addresses []string
}

// newNode returns a node that is neither started nor registered.
func (s *site) newNode(segment, number int) *node {
	m, addresses := s.newHost(segment, number)
	vip := ipv4Plan.vip
	if s.ipv6Underlay {
		vip = ipv6Plan.vip
	}
	return &node{number: number, addresses: addresses, agent: newAgent(m, "nftables", config.Config{
		NodeName:    fmt.Sprint("node", number),
		NodeIP:      netip.MustParseAddr(addresses[0]),
		Balancer:    &config.Balancer{VIP: netip.MustParseAddr(vip), Masters: []netip.Addr{s.master.addr}},
		PodNetwork:  &config.PodNetwork{Subnets: []netip.Prefix{netip.MustParsePrefix("10.128.0.0/11"), netip.MustParsePrefix("fd00:128::/48")}},
		Credentials: s.keys.credentials,
	})}
}

func (s *site) join(n *node) *node {
	s.api.put(n.cfg.NodeName, n.podCIDRs(), n.addresses...)
	n.start()
	return n
}

func (n *node) podCIDRs() []string {
	return []string{fmt.Sprintf("10.128.%d.0/24", n.number), fmt.Sprintf("fd00:128:0:%d::/64", n.number)}
}

// podAddresses returns an address in each of the node's ranges.
func (n *node) podAddresses(host int) []string {
	return []string{fmt.Sprintf("10.128.%d.%d", n.number, host), fmt.Sprintf("fd00:128:0:%d::%d", n.number, host)}
}

// newPod does by hand what the bridge plugin does, for a pod with host number 2.
func (n *node) newPod() *machine {
	gateways, addresses := n.podAddresses(1), n.podAddresses(2)
	pod := newSegment(n.machine, "slipway0", gateways[0]+"/24", gateways[1]+"/64").newHost(addresses[0]+"/24", addresses[1]+"/64")
	must(n.t, pod.LinkSetMTU(pod.link("eth0"), 1430))
	pod.addDefaultRoute(gateways[0])
	pod.addDefaultRoute(gateways[1])
	pod.serveCallersAddress()
	return pod
}

// awaitRoutes waits until the node's pod routes are exactly those wanted, each as "range device".
func (n *node) awaitRoutes(want ...string) {
	n.t.Helper()
	slices.Sort(want)
	eventually(n.t, n.cfg.NodeName+" has its routes", func() error {
		var got []string
		for _, route := range n.routesOf(hostnet.PodRoutes) {
			link, err := n.LinkByIndex(route.LinkIndex)
			if err != nil {
				return err
			}
			got = append(got, route.Dst.String()+" "+link.Attrs().Name)
		}
		slices.Sort(got)
		return same(want, got)
	})
}

func over(device string, peers ...*node) (routes []string) {
	for _, peer := range peers {
		for _, cidr := range peer.podCIDRs() {
			routes = append(routes, cidr+" "+device)
		}
	}
	return routes
}

// serveCallersAddress tells each caller its address, padded to fill many packets of the largest size.
func (m *machine) serveCallersAddress() {
	for network, address := range map[string]string{"tcp4": "0.0.0.0:80", "tcp6": "[::]:80"} {
		listener := m.listen(network, address)
		go func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				fmt.Fprint(conn, conn.RemoteAddr().(*net.TCPAddr).IP, strings.Repeat(" ", 64<<10))
				conn.Close()
			}
		}()
	}
}

// expectSeenAs calls each of targets, and checks which address the target saw.
func (m *machine) expectSeenAs(want, targets []string) {
	m.t.Helper()
	for i, target := range targets {
		eventually(m.t, target+" answers", func() error {
			conn, err := m.dial(net.JoinHostPort(target, "80"))
			if err != nil {
				return err
			}
			defer conn.Close()
			must(m.t, conn.SetDeadline(time.Now().Add(5*time.Second)))
			answer, err := io.ReadAll(conn)
			if err != nil {
				return err
			}
			return same(want[i:i+1], strings.Fields(string(answer)))
		})
	}
}
