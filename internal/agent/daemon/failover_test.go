//go:build linux

package daemon

import (
	"errors"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"
)

func TestPoweredOffMasterIsWithdrawnAndItsConnectionsEnd(t *testing.T) {
	for family, plan := range map[string]addressPlan{"IPv4": ipv4Plan, "IPv6": ipv6Plan} {
		t.Run(family, func(t *testing.T) {
			onEachBackend(t, func(t *testing.T, backend string) {
				c := newCluster(t, backend, plan)
				pod := c.newPod()
				c.worker.start().awaitLog("slipway-pods")
				fromHost, fromPod := c.connectToAll(c.worker.machine), c.connectToAll(pod)

				c.masters[0].awaitProbes(1) // Just after a probe is the worst moment.
				c.lan.powerOff(c.masters[0].machine)
				poweredOff := time.Now()
				// Like a watch, this connection only listens.
				must(t, fromHost[0].SetDeadline(poweredOff.Add(10*time.Second)))
				_, err := fromHost[0].Read(make([]byte, 1))
				took := time.Since(poweredOff)
				t.Logf("an idle connection ended after %s", took)
				if !errors.Is(err, syscall.ECONNABORTED) || took > 5*time.Second {
					t.Errorf("an idle connection ended after %s with %v", took, err)
				}
				expectEnded(t, fromPod[0])
				c.awaitSpread(c.worker.machine, c.masters[1:]...)
				expectAlive(t, fromHost[1], fromHost[2], fromPod[1], fromPod[2])

				c.lan.powerOn(c.masters[0].machine)
				c.awaitSpread(c.worker.machine, c.masters...)
			})
		})
	}
}

func expectEnded(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := askAddress(conn); !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.ECONNABORTED) {
		t.Errorf("a connection to a withdrawn master: got %v, want a reset", err)
	}
}

func TestUnreadyMasterKeepsItsConnectionsButGetsNoNewOnes(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend string) {
		c := newCluster(t, backend, ipv4Plan)
		conns := c.connectToAll(c.worker.start().machine)
		c.masters[1].status.Store(http.StatusInternalServerError)
		c.awaitSpread(c.worker.machine, c.masters[0], c.masters[2])
		expectAlive(t, conns...)

		c.masters[2].server.Close()
		c.awaitSpread(c.worker.machine, c.masters[0])
	})
}

func TestSlowOrUnwelcomingMastersStayInRotation(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "nftables", ipv4Plan)
	c.masters[1].status.Store(http.StatusUnauthorized)
	c.masters[2].status.Store(http.StatusForbidden)
	c.worker.start()
	c.masters[0].delay.Store(int64(4 * time.Second))
	c.masters[0].awaitProbes(2)
	must(t, c.spread(c.worker.machine, c.masters...))
	expectLogged(t, c.worker, "master is ready", 3)
	expectLogged(t, c.worker, "WARN", 0)
}

func TestAllMastersAreKeptWhenNoneIsHealthy(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend string) {
		c := newCluster(t, backend, ipv4Plan)
		for _, m := range c.masters {
			m.status.Store(http.StatusInternalServerError)
		}
		must(t, c.spread(c.worker.start().machine, c.masters...))
	})
}

func TestRestartWithdrawsOnlyTheMasterThatLeftTheConfig(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend string) {
		c := newCluster(t, backend, ipv4Plan)
		conns := c.connectToAll(c.worker.start().machine)
		c.worker.stop()
		expectAlive(t, conns...)
		must(t, c.spread(c.worker.machine, c.masters...))

		c.worker.cfg.Balancer.Masters = c.worker.cfg.Balancer.Masters[1:]
		c.worker.start()
		expectEnded(t, conns[0])
		expectAlive(t, conns[1:]...)
		must(t, c.spread(c.worker.machine, c.masters[1:]...))
	})
}

func TestDeadAndHungMastersAreOutOfRotationByReady(t *testing.T) {
	onEachBackend(t, func(t *testing.T, backend string) {
		c := newCluster(t, backend, ipv4Plan)
		c.lan.powerOff(c.masters[0].machine)
		c.masters[1].delay.Store(int64(time.Hour))
		must(t, c.spread(c.worker.start().machine, c.masters[2]))
	})
}
