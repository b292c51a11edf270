//go:build linux

package daemon

import (
	"errors"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"testing"

	"github.com/cloudflare/ipvs"
	"github.com/cloudflare/ipvs/netmask"
)

// Tests load no modules, so IPVS counts only where it is loaded already.
func ipvsLoaded() bool {
	_, err := os.Stat("/proc/net/ip_vs")
	return err == nil
}

func onEachBackend(t *testing.T, test func(t *testing.T, backend string)) {
	t.Parallel()
	for _, backend := range []string{"nftables", "IPVS"} {
		t.Run(backend, func(t *testing.T) {
			if backend == "IPVS" && !ipvsLoaded() {
				t.Skip("ip_vs is not loaded in this kernel")
			}
			t.Parallel()
			test(t, backend)
		})
	}
}

func (m *machine) withIPVS(f func(ipvs.Client)) {
	if !ipvsLoaded() {
		return
	}
	m.inside(func() {
		client, err := ipvs.New()
		must(m.t, err)
		defer client.(io.Closer).Close()
		f(client)
	})
}

func (m *machine) ipvsServices() (services []ipvs.ServiceExtended) {
	m.withIPVS(func(client ipvs.Client) {
		var err error
		if services, err = client.Services(); !errors.Is(err, fs.ErrNotExist) {
			must(m.t, err)
		}
	})
	return services
}

func (m *machine) flushIPVS() {
	for _, service := range m.ipvsServices() {
		m.withIPVS(func(client ipvs.Client) { must(m.t, client.RemoveService(service.Service)) })
	}
}

func (m *machine) addUsersIPVSService() {
	m.withIPVS(func(client ipvs.Client) {
		must(m.t, client.CreateService(ipvs.Service{
			Family: ipvs.INET, Protocol: ipvs.TCP, Address: netip.MustParseAddr("10.96.0.1"), Port: apiPort,
			Netmask: netmask.MaskFrom(32, 32), Scheduler: "rr",
		}))
	})
}
