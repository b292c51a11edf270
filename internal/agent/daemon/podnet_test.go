//go:build linux

package daemon

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/slipway-k8s/slipway/internal/agent/hostnet"
)

const (
	tunnel    = "slipway-vxlan"
	cniConfig = "net.d/10-slipway.conflist"
)

func TestPodsReachEachOtherDirectlyOnASegmentAndByVXLANAcrossARouter(t *testing.T) {
	t.Parallel()
	for name, ipv6Underlay := range map[string]bool{"over IPv4": false, "over IPv6": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, ipv6Underlay)
			a, b := s.join(s.newNode(7, 1)), s.join(s.newNode(7, 2))
			podA, podB := a.newPod(), b.newPod()
			a.awaitRoutes(over("eth0", b)...)
			expectNoTunnel(t, a)
			podA.expectSeenAs(a.podAddresses(2), b.podAddresses(2))
			podB.expectSeenAs(b.podAddresses(2), a.podAddresses(2))
			a.expectSeenAs(ipv4First(a.addresses), b.podAddresses(2))

			far := s.join(s.newNode(8, 3))
			podFar := far.newPod()
			a.awaitRoutes(slices.Concat(over("eth0", b), over(tunnel, far))...)
			far.awaitRoutes(over(tunnel, a, b)...)
			podA.expectSeenAs(a.podAddresses(2), far.podAddresses(2))
			podFar.expectSeenAs(far.podAddresses(2), b.podAddresses(2))
			a.expectSeenAs([]string{"10.128.1.0", "fd00:128:0:1::"}, far.podAddresses(2))

			outsider, addresses := s.newHost(8, 50)
			outsider.serveCallersAddress()
			podA.expectSeenAs(a.addresses, addresses)

			s.api.remove(far.cfg.NodeName)
			a.awaitRoutes(over("eth0", b)...)
			expectNoTunnel(t, a)
		})
	}
}

func ipv4First(addresses []string) []string { return slices.Sorted(slices.Values(addresses)) }

func expectNoTunnel(t *testing.T, n *node) {
	t.Helper()
	eventually(t, "there is no VXLAN device", func() error {
		if _, err := n.LinkByName(tunnel); err == nil {
			return fmt.Errorf("%s exists", tunnel)
		}
		return nil
	})
}

func TestIPv6PodsAreTunnelledWhenOneNodeReportsOnlyIPv4(t *testing.T) {
	t.Parallel()
	s := newSite(t, false)
	a, b := s.newNode(7, 1), s.newNode(7, 2)
	b.addresses = b.addresses[:1]
	pod := s.join(a).newPod()
	s.join(b).newPod()
	a.awaitRoutes("10.128.2.0/24 eth0", "fd00:128:0:2::/64 "+tunnel)
	b.awaitRoutes("10.128.1.0/24 eth0", "fd00:128:0:1::/64 "+tunnel)
	pod.expectSeenAs(a.podAddresses(2), b.podAddresses(2))
}

func TestCNIConfigAppearsOnceTheNodeMayBeReadAndHasARange(t *testing.T) {
	t.Parallel()
	s := newSite(t, false)
	s.api.forbidden.Store(true)
	a := s.newNode(7, 1)
	s.api.put("node1", nil, a.addresses...)
	a.start()
	eventually(t, "the agent has tried several times", func() error {
		if requests := s.api.requests.Load(); requests < 4 {
			return fmt.Errorf("%d requests", requests)
		}
		return nil
	})
	expectLogged(t, a.agent, "403 Forbidden", 1)
	s.api.forbidden.Store(false)
	a.awaitLog("listed nodes")
	if early := a.read(cniConfig); early != "" {
		t.Fatalf("a config for a Node with no range: %s", early)
	}
	s.api.put("node1", a.podCIDRs(), a.addresses...)
	a.awaitLog("wrote CNI config")
	for _, part := range []string{`"mtu": 1450`, `"subnet": "10.128.1.0/24"`, `"subnet": "fd00:128:0:1::/64"`} {
		must(t, contains(a.read(cniConfig), part))
	}
}

func TestOddNodesGetNoRoutesAndDoNotHideTheOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t, false)
	s.api.put("outside", []string{"192.168.8.0/24"}, "192.168.7.31")
	s.api.put("garbled", []string{"10.128.32"}, "nowhere")
	s.api.put("no-address", []string{"10.128.33.0/24"})
	s.api.put("our-address", []string{"10.128.34.0/24"}, "192.168.7.1")
	s.api.put("our-range", []string{"10.128.1.0/24"}, "192.168.7.35")
	s.api.put("sound", []string{"10.128.36.0/24"}, "192.168.7.36")
	a := s.join(s.newNode(7, 1))
	a.awaitLog("wrote CNI config")
	a.awaitRoutes("10.128.36.0/24 eth0")

	s.api.removeAndCompact("sound")
	a.awaitRoutes()
}

func TestPodNetworkIsKeptAndRepairedWhileTheAPIIsAway(t *testing.T) {
	t.Parallel()
	s := newSite(t, false)
	a, far := s.join(s.newNode(7, 1)), s.join(s.newNode(8, 3))
	pod := a.newPod()
	far.newPod()
	s.api.put("node2", []string{"10.128.2.0/24"}, "192.168.7.2")
	routes := append(over(tunnel, far), "10.128.2.0/24 eth0")
	a.awaitRoutes(routes...)
	a.awaitLog("wrote CNI config")
	far.awaitRoutes(append(over(tunnel, a), "10.128.2.0/24 "+tunnel)...)
	config := a.read(cniConfig)

	logged := a.read("log")
	s.master.awaitProbes(8)
	if now := a.read("log"); now != logged {
		t.Errorf("with all in place, the agent went on: %s", now[len(logged):])
	}

	s.segments[7].powerOff(s.master.machine)
	a.awaitLog("cannot follow nodes")
	a.flushRuleset()
	must(t, a.LinkDel(a.link(tunnel)))
	must(t, a.RouteReplace(&netlink.Route{Dst: hostnet.IPNet(netip.MustParsePrefix("10.128.2.0/24")), LinkIndex: a.link("lo").Attrs().Index}))
	must(t, os.WriteFile(a.path(cniConfig), []byte("{}"), 0o644))
	a.awaitRoutes(routes...)
	pod.expectSeenAs(a.podAddresses(2), far.podAddresses(2))
	eventually(t, "the CNI config is back", func() error { return contains(a.read(cniConfig), config) })

	a.stop()
	must(t, os.Remove(a.path("log")))
	a.start().awaitLog("slipway-pods")
	pod.expectSeenAs(a.podAddresses(2), far.podAddresses(2))

	s.api.remove("node2")
	s.segments[7].powerOn(s.master.machine)
	a.awaitRoutes(over(tunnel, far)...)
}

func TestMasterUsesItsOwnAPIServerAndCleanupRemovesOnlyThePodNetwork(t *testing.T) {
	t.Parallel()
	s := newSite(t, false)
	a := s.newNode(7, 1)
	a.cfg.Balancer = nil
	newMaster(a.machine, a.cfg.NodeIP, s.keys, s.api)
	a.addUsersOwn()
	ours, users := []string{"networks/slipway/10.128.1.2"}, []string{"networks/other/10.88.0.2", "net.d/99-other.conflist"}
	for _, name := range slices.Concat(ours, users) {
		must(t, os.MkdirAll(a.path(name+"/.."), 0o755))
		must(t, os.WriteFile(a.path(name), []byte("x"), 0o644))
	}
	before := a.inventory()

	s.api.put("near", []string{"10.128.2.0/24"}, "192.168.7.2")
	s.api.put("far", []string{"10.128.3.0/24"}, "192.168.8.3")
	s.join(a).awaitLog("wrote CNI config")
	a.awaitRoutes("10.128.2.0/24 eth0", "10.128.3.0/24 "+tunnel)
	must(t, contains(a.read("hosts"), "192.168.7.1 apiserver.cluster.local"))
	newSegment(a.machine, "slipway0", "10.128.1.1/24")

	must(t, os.Remove(configIn(a.dir)))
	a.cleanup()
	must(t, same(before, a.inventory()))
	must(t, same([]string{usersHosts, "", "", "x", "x"}, []string{a.read("hosts"), a.read(cniConfig), a.read(ours[0]), a.read(users[0]), a.read(users[1])}))
}
