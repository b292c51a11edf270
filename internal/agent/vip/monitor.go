//go:build linux

package vip

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/config"
)

// firstRoundLimit keeps one hung API server from holding up the host's boot.
const firstRoundLimit = silenceLimit + 500*time.Millisecond

// monitor probes every master, each at its own pace.
type monitor struct {
	masters []netip.Addr
	changed chan struct{}

	mu     sync.Mutex
	health map[netip.Addr]health
}

// startMonitor returns after the first round of probes. Probing goes on until ctx ends.
func startMonitor(ctx context.Context, cfg config.Config) *monitor {
	m := &monitor{masters: cfg.Balancer.Masters, changed: make(chan struct{}, 1), health: map[netip.Addr]health{}}
	firstRound, cancel := context.WithTimeout(ctx, firstRoundLimit)
	defer cancel()
	probed := make(chan struct{}, len(m.masters))
	for _, master := range m.masters {
		p := &prober{master: netip.AddrPortFrom(master, cfg.APIPort), credentials: cfg.Credentials}
		go m.follow(ctx, p, sync.OnceFunc(func() { probed <- struct{}{} }))
	}
	for range m.masters {
		select {
		case <-probed:
		case <-firstRound.Done():
		}
	}
	return m
}

func (m *monitor) follow(ctx context.Context, p *prober, probed func()) {
	defer p.close()
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for {
		verdict, reason := p.probe(ctx)
		if ctx.Err() != nil {
			return // A probe that we cut short says nothing of the master.
		}
		m.record(p.master.Addr(), verdict, reason)
		probed()
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (m *monitor) record(master netip.Addr, verdict health, reason error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.health[master] == verdict {
		return
	}
	m.health[master] = verdict
	if verdict == ready {
		slog.Info("master is ready", "master", master)
	} else {
		slog.Warn("master is "+string(verdict), "master", master, "reason", reason)
	}
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// choose returns the masters that get new connections and those that keep the ones they have.
func (m *monitor) choose() (serving, kept []netip.Addr) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, master := range m.masters {
		if m.health[master] == ready {
			serving = append(serving, master)
		}
		if m.health[master] != silent {
			kept = append(kept, master)
		}
	}
	if len(serving) == 0 {
		// The fault may be ours, and there is nowhere better to send anyone.
		return m.masters, m.masters
	}
	return serving, kept
}
