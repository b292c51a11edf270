//go:build linux

package daemon

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/etchosts"
)

const registryProbeLimit = 500 * time.Millisecond

// names are what the hosts file should say now.
func names(ctx context.Context, cfg config.Config) []etchosts.Entry {
	entries := []etchosts.Entry{{Name: config.APIHost, Address: cfg.APIAddress()}}
	if cfg.Registry == nil {
		return entries
	}
	if _, err := netip.ParseAddr(cfg.Registry.Name); err == nil || cfg.Registry.Name == "localhost" {
		return entries
	}
	return append(entries, etchosts.Entry{Name: cfg.Registry.Name, Address: registryAddress(ctx, cfg)})
}

// registryAddress has all workers choose the same master, so that each finds what another has pushed.
func registryAddress(ctx context.Context, cfg config.Config) netip.Addr {
	if cfg.Registry.IP.IsValid() {
		return cfg.Registry.IP
	}
	if cfg.Balancer == nil {
		return cfg.NodeIP
	}
	dialer := net.Dialer{Timeout: registryProbeLimit}
	for _, master := range cfg.Balancer.Masters {
		if conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(master, cfg.Registry.Port).String()); err == nil {
			conn.Close()
			return master
		}
	}
	return cfg.Balancer.Masters[0]
}
