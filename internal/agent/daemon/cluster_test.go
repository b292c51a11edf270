//go:build linux

package daemon

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/config"
)

// addressPlan has formats that take a host number.
type addressPlan struct{ vip, lan, pods string }

var (
	ipv4Plan = addressPlan{"10.103.97.2", "192.168.7.%d/24", "10.128.0.%d/24"}
	ipv6Plan = addressPlan{"fd00:97::2", "fd00:7::%d/64", "fd00:128::%d/64"}
)

func addrOf(format string, host int) netip.Addr {
	return netip.MustParsePrefix(fmt.Sprintf(format, host)).Addr()
}

// cluster is three masters and a worker, with no default route, whose agent is yet to be started.
type cluster struct {
	t       *testing.T
	plan    addressPlan
	keys    pki
	lan     *segment
	masters []*master
	worker  *agent
}

func newCluster(t *testing.T, backend string, plan addressPlan) *cluster {
	c := &cluster{t: t, plan: plan, lan: newLAN(t), keys: newPKI(t)}
	balancer := &config.Balancer{VIP: netip.MustParseAddr(plan.vip)}
	for host := 1; host <= 3; host++ {
		addr := addrOf(plan.lan, host)
		c.masters = append(c.masters, newMaster(c.lan.newHost(fmt.Sprintf(plan.lan, host)), addr, c.keys, newNodeAPI()))
		balancer.Masters = append(balancer.Masters, addr)
	}
	c.worker = newAgent(c.lan.newHost(fmt.Sprintf(plan.lan, 10)), backend, config.Config{
		NodeName: "worker", NodeIP: addrOf(plan.lan, 10), Balancer: balancer, Credentials: c.keys.credentials,
	})
	return c
}

// newPod puts a pod on the worker, and has the agent masquerade it.
func (c *cluster) newPod() *machine {
	gateway := fmt.Sprintf(c.plan.pods, 1)
	c.worker.cfg.PodNetwork = &config.PodNetwork{Subnets: []netip.Prefix{netip.MustParsePrefix(gateway).Masked()}}
	pod := newSegment(c.worker.machine, "slipway0", gateway).newHost(fmt.Sprintf(c.plan.pods, 2))
	pod.addDefaultRoute(addrOf(c.plan.pods, 1).String())
	return pod
}

func (c *cluster) vip() string {
	return netip.AddrPortFrom(c.worker.cfg.Balancer.VIP, apiPort).String()
}

func (c *cluster) connect(from *machine) (net.Conn, netip.Addr, error) {
	raw, err := from.dial(c.vip())
	if err != nil {
		return nil, netip.Addr{}, err
	}
	c.t.Cleanup(func() { raw.Close() })
	conn := tls.Client(raw, c.keys.tls)
	addr, err := askAddress(conn)
	return conn, addr, err
}

// spread returns nil if new connections go evenly to the given masters and to no other.
func (c *cluster) spread(from *machine, masters ...*master) error {
	got, want := map[netip.Addr]int{}, map[netip.Addr]int{}
	for range 2 {
		for _, m := range masters {
			conn, addr, err := c.connect(from)
			if err != nil {
				return err
			}
			conn.Close()
			got[addr]++
			want[m.addr]++
		}
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("connections went to %v, want %v", got, want)
	}
	return nil
}

func (c *cluster) awaitSpread(from *machine, masters ...*master) {
	c.t.Helper()
	eventually(c.t, "connections are spread", func() error { return c.spread(from, masters...) })
}

// connectToAll returns a connection through the VIP to each master, in the masters' order.
func (c *cluster) connectToAll(from *machine) []net.Conn {
	c.t.Helper()
	byAddr := map[netip.Addr]net.Conn{}
	eventually(c.t, "every master was reached", func() error {
		conn, addr, err := c.connect(from)
		if err != nil {
			return err
		}
		if byAddr[addr] = conn; len(byAddr) < len(c.masters) {
			return fmt.Errorf("reached %d", len(byAddr))
		}
		return nil
	})
	var conns []net.Conn
	for _, m := range c.masters {
		conns = append(conns, byAddr[m.addr])
	}
	return conns
}

func expectAlive(t *testing.T, conns ...net.Conn) {
	t.Helper()
	for _, conn := range conns {
		if _, err := askAddress(conn); err != nil {
			t.Errorf("a connection that should have been left alone: %v", err)
		}
	}
}
