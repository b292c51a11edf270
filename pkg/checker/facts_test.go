package checker

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/ssh/sshtest"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const labIP = "10.77.0.11"

// untidyNetwork has the shapes that `ip` prints on ordinary hosts.
const untidyNetwork = `
ip link add enx00e04c68adev type veth peer name ptp0
ip link set enx00e04c68adev up; ip link set ptp0 up
ip addr add 172.20.0.2/24 dev enx00e04c68adev
ip addr add 10.8.0.6 peer 10.8.0.5 dev ptp0
seq 200 | sed 's|.*|addr add 172.21.0.&/24 dev eth0 label eth0:&|' | ip -batch -
ip route add 10.0.0.0/8 via 10.8.0.5
ip route add 172.22.0.0/16 nexthop via 172.20.0.1 nexthop via 10.77.0.1
ip route add blackhole 172.23.0.0/16
ip route add unreachable 172.24.0.0/16
[ ! -e /proc/sys/net/ipv6 ] || { ip addr add dead:beef::2/64 dev ptp0 nodad; ip route add default via dead:beef::1 metric 9; }`

// listen holds a port as a socket unit does.
const listen = `systemd-run --quiet --unit=busy --socket-property=ListenStream=10250 true; systemctl start busy.socket`

func TestGatherOnARealHost(t *testing.T) {
	lab := sshtest.Start(t, "test-checker", labIP)
	host := &Host{Host: clusterfile.Host{IP: netip.MustParseAddr(labIP), Role: clusterfile.Node}, Conn: sshtest.Connect(t, lab, labIP)}
	after := func(script string) (*Facts, []Finding) {
		t.Helper()
		lab.Sh(labIP, script)
		var err error
		if host.Facts, err = Gather(t.Context(), host.Conn, "/var/lib/etcd", true); err != nil {
			t.Fatal(err)
		}
		return host.Facts, Preflight(parseCluster(t, ""), []*Host{host}, nil, nil)
	}

	// A disk of a known size, with a name that has spaces.
	facts, findings := after("mount -t tmpfs -o size=6g 'disk 1 of 2' /var/lib; mkdir -p /var/lib/etcd/lost+found")
	wantChecks(t, findings)
	got := fmt.Sprintln(facts.Hostname, facts.MachineID, facts.Arch, facts.Kernel, facts.CPUs, facts.Memory>>20, facts.DiskFree>>20, facts.Record)
	want := fmt.Sprintln(lab.Sh(labIP, `echo $(hostname; cat /etc/machine-id; dpkg --print-architecture; uname -r; getconf _NPROCESSORS_ONLN)`+
		` $(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE) >> 20))`), 6<<10, nil)
	if got != want || !slices.Contains(facts.Ports, 22) {
		t.Errorf("got %q and ports %v, want %q", got, facts.Ports, want)
	}
	if facts.ClockOffset.Abs() > facts.ClockError+10*time.Millisecond {
		t.Errorf("a host with our own clock is %s ahead, give or take %s", facts.ClockOffset, facts.ClockError)
	}

	facts, findings = after(untidyNetwork)
	wantChecks(t, findings)
	for _, want := range []LinkPrefix{on("enx00e04c68adev", "172.20.0.2/24"), on("ptp0", "10.8.0.6/32"), on("eth0", "172.21.0.200/24")} {
		if !slices.Contains(facts.Addresses, want) {
			t.Errorf("address %v is not in %v", want, facts.Addresses)
		}
	}
	for _, want := range []LinkPrefix{on("enx00e04c68adev", "172.20.0.0/24"), on("ptp0", "10.8.0.5/32"), on("eth0", "172.22.0.0/16")} {
		if !slices.Contains(facts.Routes, want) {
			t.Errorf("route %v is not in %v", want, facts.Routes)
		}
	}

	_, findings = after(listen + "; cp /bin/true /usr/bin/dockerd; mkdir /var/lib/etcd/member; ip route add 10.130.0.0/16 via 10.8.0.5")
	wantChecks(t, findings, "port "+labIP, "foreign-software "+labIP, "foreign-data "+labIP, "subnet "+labIP)

	// A claimed host whose agent is gone is still read.
	facts, findings = after(fmt.Sprintf(`mkdir -p %s /etc/slipway
		echo '{"version": 1, "clusterID": "one", "stage": "joined", "agent": "sha256:gone"}' >%s
		printf '{"version": 1,\n"id": "one"}' >%s
		echo '{"version": 1, "nodeName": "first-name"}' >%s`, protocol.StateDir, protocol.RecordPath, state.RecordPath, config.Path))
	wantChecks(t, findings)
	if !host.BelongsTo("one") || host.Stage() != protocol.Joined || facts.Record.Agent != "" || facts.Cluster.ID != "one" || facts.NodeName() != "first-name" {
		t.Errorf("got %+v with record %+v", facts, facts.Record)
	}
}

func TestFilesFromALaterReleaseAreRefused(t *testing.T) {
	for _, key := range []string{"host-record", "cluster-record", "agent-config"} {
		_, err := parseFacts(key+` {"version": 2}`, time.Now(), time.Now())
		if err == nil || !strings.Contains(err.Error(), "use a newer slipway") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
