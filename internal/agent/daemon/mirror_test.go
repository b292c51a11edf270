//go:build linux

package daemon

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/config"
)

func TestATakenMirrorPortHoldsNothingUpAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	keys, machine := newPKI(t), newLAN(t).newHost("192.168.7.1/24")
	const address = "192.168.7.1:5055"
	squatter := machine.listen("tcp", address)
	master := newAgent(machine, "nftables", config.Config{
		NodeName: "master", NodeIP: netip.MustParseAddr("192.168.7.1"), Credentials: keys.credentials, Mirror: &keys.credentials,
		PodNetwork: &config.PodNetwork{Subnets: []netip.Prefix{netip.MustParsePrefix("10.128.0.0/11")}},
	}).start()
	master.awaitLog("cannot keep the image mirror")
	eventually(t, "pods are masqueraded", func() error { return contains(fmt.Sprint(machine.inventory()), "slipway-pods") })

	must(t, squatter.Close())
	master.awaitLog("the image mirror is in place")
	conn, err := machine.dial(address)
	must(t, err)
	defer conn.Close()
	dial := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	client := http.Client{Transport: &http.Transport{TLSClientConfig: keys.tls, DialContext: dial}}
	response, err := client.Get("https://" + address + "/v2/")
	must(t, err)
	defer response.Body.Close()
	must(t, contains(response.Status, "200"))
}
