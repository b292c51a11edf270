//go:build linux

// Package daemon is the agent's long-running process, which keeps a host's share of the cluster's network.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/etchosts"
	"github.com/slipway-k8s/slipway/internal/agent/mirror"
	"github.com/slipway-k8s/slipway/internal/agent/podnet"
	"github.com/slipway-k8s/slipway/internal/agent/vip"
)

const (
	tick       = 2 * time.Second
	retryPause = 500 * time.Millisecond
)

// host is what the agent works on, apart from the kernel.
type host struct {
	hostsFile   string
	mirrorRoot  string
	cni         podnet.Dirs
	openBackend func(netip.AddrPort) vip.Backend
}

var thisHost = host{
	hostsFile:   "/etc/hosts",
	mirrorRoot:  "/",
	cni:         podnet.Dirs{Config: "/etc/cni/net.d", Leases: "/var/lib/cni/networks"},
	openBackend: vip.BestBackend,
}

// Run keeps the network as the config describes it until ctx ends, and then returns nil and leaves
// everything in place. It tells systemd that it is ready once the API's name and address work.
func Run(ctx context.Context, configPath string) error { return thisHost.run(ctx, configPath) }

// Cleanup removes all that Run made. It may be repeated, and does not need the config file.
func Cleanup(configPath string) error { return thisHost.cleanup(configPath) }

func (h host) run(ctx context.Context, configPath string) error {
	cfg, err := loadConfig(configPath)
	if err != nil {
		return err
	}
	var loops sync.WaitGroup
	defer loops.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	start := func(what string, repair func() error, changed <-chan struct{}) <-chan struct{} {
		inPlace := make(chan struct{})
		loops.Go(func() { keep(ctx, what, repair, changed, sync.OnceFunc(func() { close(inPlace) })) })
		return inPlace
	}

	ensureName := func() error { return etchosts.Ensure(h.hostsFile, names(ctx, cfg)...) }
	required := []<-chan struct{}{start("hosts file", ensureName, nil)}
	if cfg.Balancer != nil {
		balancer := vip.Start(ctx, cfg, h.openBackend)
		required = append(required, start("API balancer", balancer.Sync, balancer.Changed()))
	}
	if cfg.Mirror != nil {
		images := mirror.Server{Root: h.mirrorRoot, Address: netip.AddrPortFrom(cfg.NodeIP, config.MirrorPort), Credentials: *cfg.Mirror}
		start("image mirror", func() error { return images.Sync(ctx) }, nil)
	}
	for _, inPlace := range required {
		select {
		case <-inPlace:
		case <-ctx.Done():
			return nil
		}
	}
	if _, err := systemd.SdNotify(false, systemd.SdNotifyReady); err != nil {
		return fmt.Errorf("notify systemd: %w", err)
	}
	// Not earlier: until the VIP is in place, a connection to it would leave by the default route.
	if cfg.PodNetwork != nil {
		network := podnet.Start(ctx, cfg, h.cni)
		start("pod network", network.Sync, network.Changed())
	}
	<-ctx.Done()
	return nil
}

// keep calls repair on every tick and change until ctx ends, and inPlace after each success.
func keep(ctx context.Context, what string, repair func() error, changed <-chan struct{}, inPlace func()) {
	logged := ""
	for ctx.Err() == nil {
		pause := tick
		if err := repair(); err != nil {
			pause = retryPause
			if err.Error() != logged {
				logged = err.Error()
				slog.Error("cannot keep the "+what, "error", err)
			}
		} else {
			if logged != "" {
				logged = ""
				slog.Info("the " + what + " is in place")
			}
			inPlace()
		}
		select {
		case <-time.After(pause):
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (h host) cleanup(configPath string) error {
	// The config only helps to find a VIP whose route someone deleted.
	var vips []netip.Addr
	if cfg, err := loadConfig(configPath); err == nil && cfg.Balancer != nil {
		vips = append(vips, cfg.Balancer.VIP)
	}
	return errors.Join(etchosts.Remove(h.hostsFile), vip.Remove(vips...), podnet.Remove(h.cni))
}
