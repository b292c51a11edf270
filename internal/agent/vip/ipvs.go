//go:build linux

package vip

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"os/exec"
	"slices"

	"github.com/cloudflare/ipvs"
	"github.com/cloudflare/ipvs/netmask"

	"github.com/slipway-k8s/slipway/internal/agent/hostnet"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

type ipvsBackend struct {
	vip     netip.AddrPort
	client  ipvs.Client
	service ipvs.Service
	table   *nft.Table
}

func openIPVS(vip netip.AddrPort) (*ipvsBackend, error) {
	// The modules may be built in, or modprobe absent: what counts is whether a service can be made.
	_ = exec.Command("modprobe", "-a", "ip_vs", "ip_vs_rr").Run()
	client, err := ipvs.New()
	if err != nil {
		return nil, err
	}
	bits := vip.Addr().BitLen()
	b := &ipvsBackend{vip: vip, client: client, table: nft.NewTable(tableName, vip.Addr()), service: ipvs.Service{
		Family:    ipvs.AddressFamily(hostnet.Family(vip.Addr())),
		Protocol:  ipvs.TCP,
		Address:   vip.Addr(),
		Port:      vip.Port(),
		Netmask:   netmask.MaskFrom(bits, bits),
		Scheduler: "rr",
	}}
	if err := b.syncService(); err != nil {
		closeIPVS(client)
		return nil, err
	}
	return b, nil
}

func (b *ipvsBackend) steer(serving []netip.Addr) error {
	if err := b.syncService(); err != nil {
		return err
	}
	return errors.Join(b.syncWeights(serving), b.table.Sync(commonChains(b.vip, serving)))
}

func (b *ipvsBackend) syncService() error {
	// conntrack lets flushConnections find the clients of a master;
	// expire_nodest_conn ends a connection whose master was removed.
	if err := errors.Join(enableSysctl("conntrack"), enableSysctl("expire_nodest_conn")); err != nil {
		return err
	}
	found, err := b.client.Service(b.service)
	switch {
	case err != nil:
		err = b.client.CreateService(b.service)
	case found.Scheduler != b.service.Scheduler || found.Flags&^ipvs.ServiceHashed != 0:
		err = b.client.UpdateService(b.service)
	default:
		return nil
	}
	if err != nil {
		return fmt.Errorf("write IPVS service %s: %w", b.vip, err)
	}
	slog.Info("wrote IPVS service", "vip", b.vip)
	return nil
}

// syncWeights gives weight 0, which keeps connections but takes no new ones, to all but serving.
func (b *ipvsBackend) syncWeights(serving []netip.Addr) error {
	found, err := b.destinations()
	if err != nil {
		return err
	}
	for _, master := range serving {
		wanted := ipvs.Destination{Family: b.service.Family, Address: master, Port: b.vip.Port(), FwdMethod: ipvs.Masquerade, Weight: 1}
		i := slices.IndexFunc(found, func(d ipvs.DestinationExtended) bool { return b.among(d.Destination, master) })
		if i < 0 {
			err = errors.Join(err, b.write(b.client.CreateDestination, wanted))
		} else if found[i].Weight != wanted.Weight || found[i].FwdMethod != wanted.FwdMethod {
			err = errors.Join(err, b.write(b.client.UpdateDestination, wanted))
		}
	}
	for _, d := range found {
		if d.Weight != 0 && !b.among(d.Destination, serving...) {
			d.Weight = 0
			err = errors.Join(err, b.write(b.client.UpdateDestination, d.Destination))
		}
	}
	return err
}

func (b *ipvsBackend) write(change func(ipvs.Service, ipvs.Destination) error, d ipvs.Destination) error {
	if err := change(b.service, d); err != nil {
		return fmt.Errorf("write IPVS destination %s: %w", d.Address, err)
	}
	slog.Info("wrote IPVS destination", "master", d.Address, "weight", d.Weight)
	return nil
}

func (b *ipvsBackend) forget(kept []netip.Addr) error {
	found, err := b.destinations()
	if err != nil {
		return err
	}
	for _, d := range found {
		if b.among(d.Destination, kept...) {
			continue
		}
		if err := b.client.RemoveDestination(b.service, d.Destination); err != nil {
			return fmt.Errorf("remove IPVS destination %s: %w", d.Address, err)
		}
		slog.Info("removed IPVS destination", "master", d.Address)
	}
	return nil
}

func (b *ipvsBackend) among(d ipvs.Destination, masters ...netip.Addr) bool {
	return d.Port == b.vip.Port() && slices.Contains(masters, d.Address)
}

func (b *ipvsBackend) destinations() ([]ipvs.DestinationExtended, error) {
	found, err := b.client.Destinations(b.service)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // That is how the library says "none".
		return nil, fmt.Errorf("list IPVS destinations: %w", err)
	}
	return found, nil
}

func enableSysctl(name string) error {
	path := "/proc/sys/net/ipv4/vs/" + name
	value, err := os.ReadFile(path)
	if err != nil || string(value) == "1\n" {
		return err
	}
	slog.Info("enabling sysctl", "path", path)
	return os.WriteFile(path, []byte("1\n"), 0o644)
}

// removeIPVS deletes the services at vip.
func removeIPVS(vip netip.Addr) error {
	if _, err := os.Stat("/proc/net/ip_vs"); errors.Is(err, fs.ErrNotExist) {
		return nil // Asking over netlink would load the module.
	}
	client, err := ipvs.New()
	if err != nil {
		return fmt.Errorf("open IPVS: %w", err)
	}
	defer closeIPVS(client)
	services, err := client.Services()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("list IPVS services: %w", err)
	}
	for _, service := range services {
		if service.Address == vip {
			if err := client.RemoveService(service.Service); err != nil {
				return fmt.Errorf("remove IPVS service %s: %w", vip, err)
			}
		}
	}
	return nil
}

func closeIPVS(client ipvs.Client) {
	if closer, ok := client.(io.Closer); ok {
		closer.Close()
	}
}
