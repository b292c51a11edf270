//go:build linux

// Package vip spreads a worker's connections to the API's virtual IP over the healthy masters.
package vip

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/hostnet"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

// Backend is a way to have the kernel translate the VIP.
type Backend interface {
	// steer sends new connections to serving, and leaves established ones alone.
	steer(serving []netip.Addr) error
	// forget drops what the back end still holds for masters other than kept.
	forget(kept []netip.Addr) error
}

// BestBackend returns IPVS where the kernel has it, and nftables otherwise.
func BestBackend(vip netip.AddrPort) Backend {
	backend, err := openIPVS(vip)
	if err != nil {
		slog.Info("balancing with nftables", "vip", vip, "noIPVS", err)
		return NFTablesBackend(vip)
	}
	slog.Info("balancing with IPVS", "vip", vip)
	return backend
}

// Balancer keeps the kernel in step with the masters' health.
type Balancer struct {
	vip     netip.AddrPort
	nodeIP  netip.Addr
	backend Backend
	monitor *monitor
	// flushedFor is the last set of kept masters for which all other connections were cut.
	flushedFor []netip.Addr
}

// Start probes the masters until ctx ends, and returns after the first round.
func Start(ctx context.Context, cfg config.Config, open func(netip.AddrPort) Backend) *Balancer {
	vip := netip.AddrPortFrom(cfg.Balancer.VIP, cfg.APIPort)
	return &Balancer{vip: vip, nodeIP: cfg.NodeIP, backend: open(vip), monitor: startMonitor(ctx, cfg)}
}

// Changed signals that a master's health changed, so that Sync is due.
func (b *Balancer) Changed() <-chan struct{} { return b.monitor.changed }

// Sync repairs whatever differs from what the masters' health calls for.
func (b *Balancer) Sync() error {
	serving, kept := b.monitor.choose()
	if err := b.backend.steer(serving); err != nil {
		return err
	}
	return errors.Join(b.withdraw(kept), syncRoute(b.vip.Addr(), b.nodeIP))
}

// withdraw flushes before the back end forgets a master, as IPVS then loses track of its connections.
func (b *Balancer) withdraw(kept []netip.Addr) error {
	var flushErr error
	// Reading a busy host's whole conntrack table is too dear to do on every tick.
	if !slices.Equal(kept, b.flushedFor) {
		b.flushedFor = nil
		if flushErr = flushConnections(b.vip, kept); flushErr == nil {
			b.flushedFor = kept
		}
	}
	return errors.Join(flushErr, b.backend.forget(kept))
}

// Remove undoes all that a Balancer did. It finds the VIP by its route, and also removes known.
func Remove(known ...netip.Addr) error {
	routes, err := hostnet.VIPRoutes.List()
	if err != nil {
		return err
	}
	for _, route := range routes {
		known = append(known, route.To.Addr())
	}
	for _, vip := range known {
		if err := retire(vip); err != nil {
			return err // The route stays, so that another attempt finds the VIP.
		}
	}
	return errors.Join(hostnet.VIPRoutes.Sync(nil), nft.Remove(tableName))
}
