//go:build linux

package daemon

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostnet"
)

const workersEntry = "10.103.97.2 apiserver.cluster.local # managed by slipway\n"

func TestVIPSpreadsConnectionsFromHostAndPodsWithNoDefaultRoute(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend string) {
		c := newCluster(t, backend, ipv4Plan)
		pod := c.newPod()
		c.worker.start()
		must(t, contains(c.worker.read("hosts"), workersEntry))
		c.awaitSpread(c.worker.machine, c.masters...)
		c.awaitSpread(pod, c.masters...)
		if usesIPVS := len(c.worker.ipvsServices()) > 0; usesIPVS != (backend == "IPVS") {
			t.Errorf("uses IPVS: %t", usesIPVS)
		}
	})
}

func TestKernelWithoutIPVSGetsNFTables(t *testing.T) {
	if ipvsLoaded() {
		t.Skip("this kernel has IPVS")
	}
	if _, err := os.Stat("/proc/modules"); err == nil {
		t.Skip("asking this kernel for IPVS might load it")
	}
	t.Parallel()
	c := newCluster(t, "best", ipv4Plan)
	must(t, c.spread(c.worker.start().machine, c.masters...))
	expectLogged(t, c.worker, "balancing with nftables", 1)
}

func TestVIPWorksWhenTheDefaultRouteIsOnAnotherInterface(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend string) {
		c := newCluster(t, backend, ipv4Plan)
		newLAN(t).plug(c.worker.machine, "public", "203.0.113.2/24").addDefaultRoute("203.0.113.1")
		must(t, c.spread(c.worker.start().machine, c.masters...))
	})
}

func TestReadyWaitsForTheNodesAddress(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "nftables", ipv4Plan)
	c.worker.cfg.NodeIP = netip.MustParseAddr("192.168.7.11")
	c.worker.launch()
	c.worker.awaitLog("no interface has the address 192.168.7.11")
	c.masters[0].awaitProbes(2)
	if err := c.worker.awaitReady(10 * time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("ready with no address: %v", err)
	}
	c.worker.addAddresses("eth0", "192.168.7.11/24")
	must(t, c.worker.awaitReady(10*time.Second))
	must(t, c.spread(c.worker.machine, c.masters...))
	expectLogged(t, c.worker, "no interface has the address", 1)
}

func TestBalancerRepairsDamageAndOtherwiseWritesNothing(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend string) {
		c := newCluster(t, backend, ipv4Plan)
		w := c.worker.start()
		intact := w.inventory()
		awaitRepair := func() {
			t.Helper()
			c.masters[0].awaitProbes(3) // At least one tick.
			eventually(t, "all is repaired", func() error { return same(intact, w.inventory()) })
			must(t, c.spread(w.machine, c.masters...))
		}

		w.flushRuleset()
		w.flushIPVS()
		must(t, w.RouteDel(&w.routesOf(hostnet.VIPRoutes)[0]))
		must(t, os.WriteFile(w.path("hosts"), []byte("127.0.0.1 apiserver.cluster.local\n"), 0o644))
		awaitRepair()
		must(t, contains(w.read("hosts"), "# 127.0.0.1 apiserver.cluster.local\n"+workersEntry))

		rules := w.nftables()
		rules.FlushChain(&nftables.Chain{Name: "guard-host", Table: &nftables.Table{Name: "slipway-vip", Family: nftables.TableFamilyIPv4}})
		must(t, rules.Flush())
		awaitRepair()

		logged := w.read("log")
		c.masters[0].awaitProbes(4)
		if now := w.read("log"); now != logged {
			t.Errorf("with all in place, the agent went on: %s", now[len(logged):])
		}
	})
}

func same(want, got []string) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return errors.New(diff)
	}
	return nil
}

func TestVIPNeverShowsOnTheLAN(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend string) {
		c := newCluster(t, backend, ipv4Plan)
		pod := c.newPod()
		vip := c.worker.cfg.Balancer.VIP
		bystander := c.lan.newHost("192.168.7.20/24")
		sightings := bystander.sniff(vip)
		c.worker.start().awaitLog("slipway-pods")

		for _, client := range []*machine{c.worker.machine, pod} {
			c.connectToAll(client)
			if _, err := client.dial(netip.AddrPortFrom(vip, 80).String()); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("another port of the VIP: got %v, want a refusal", err)
			}
		}
		c.worker.stop()
		c.worker.flushRuleset()
		c.worker.flushIPVS()
		if _, err := c.worker.dial(c.vip()); err == nil {
			t.Error("the VIP answered with no rules")
		}
		if count := sightings(); count != 0 {
			t.Errorf("a bystander saw the VIP in %d frames", count)
		}

		c.worker.start()
		must(t, bystander.RouteAdd(&netlink.Route{Dst: hostnet.IPNet(hostnet.Single(vip)), LinkIndex: bystander.link("eth0").Attrs().Index}))
		if _, err := bystander.dial(c.vip()); err == nil {
			t.Error("a bystander reached the VIP")
		}
		neighbours, err := bystander.NeighList(0, netlink.FAMILY_V4)
		must(t, err)
		if slices.ContainsFunc(neighbours, func(n netlink.Neigh) bool { return hostnet.Addr(n.IP) == vip && n.HardwareAddr != nil }) {
			t.Error("someone answered ARP for the VIP")
		}
		if sightings() == 0 {
			t.Error("the sniffer missed the bystander's own ARP requests")
		}
	})
}

// sniff returns a function that counts the frames on eth0 that mentioned addr since its last call.
func (m *machine) sniff(addr netip.Addr) func() int {
	everyProtocol := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
	var socket int
	m.inside(func() {
		var err error
		socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(everyProtocol))
		must(m.t, err)
	})
	m.t.Cleanup(func() { unix.Close(socket) })
	must(m.t, unix.Bind(socket, &unix.SockaddrLinklayer{Protocol: everyProtocol, Ifindex: m.link("eth0").Attrs().Index}))
	return func() (count int) {
		frame := make([]byte, 2048)
		for {
			n, err := unix.Read(socket, frame)
			if err != nil {
				return count
			}
			if bytes.Contains(frame[:n], addr.AsSlice()) {
				count++
			}
		}
	}
}

func TestCleanupRemovesTheBalancerAndNothingElse(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend string) {
		c := newCluster(t, backend, ipv4Plan)
		w := c.worker
		w.addUsersOwn()
		before := w.inventory()
		for _, lose := range []func(){
			func() { must(t, os.Remove(configIn(w.dir))) },
			func() { must(t, w.RouteDel(&w.routesOf(hostnet.VIPRoutes)[0])) },
		} {
			w.start().stop()
			lose()
			for range 2 {
				w.cleanup()
				must(t, same(before, w.inventory()))
				must(t, same([]string{usersHosts}, []string{w.read("hosts")}))
			}
		}
	})
}

func TestChangedVIPReplacesTheFormerOne(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend string) {
		c := newCluster(t, backend, ipv4Plan)
		c.worker.start().stop()
		c.worker.cfg.Balancer.VIP = netip.MustParseAddr("10.103.97.3")
		must(t, c.spread(c.worker.start().machine, c.masters...))
		for _, item := range append(c.worker.inventory(), c.worker.read("hosts")) {
			if contains(item, ipv4Plan.vip) == nil {
				t.Errorf("left behind: %s", item)
			}
		}
	})
}

// addUsersOwn adds one of each kind of thing that the agent keeps.
func (m *machine) addUsersOwn() {
	index := m.link("eth0").Attrs().Index
	must(m.t, m.RouteAdd(&netlink.Route{Dst: hostnet.IPNet(netip.MustParsePrefix("10.128.200.0/24")), LinkIndex: index}))
	must(m.t, m.NeighAdd(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, IP: net.ParseIP("192.168.7.99"), HardwareAddr: net.HardwareAddr{2, 0, 0, 0, 0, 1}}))
	rules := m.nftables()
	rules.AddChain(&nftables.Chain{Name: "mine", Table: rules.AddTable(&nftables.Table{Name: "mine", Family: nftables.TableFamilyIPv4})})
	must(m.t, rules.Flush())
	m.addUsersIPVSService()
}
