package checker

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func parseCluster(t *testing.T, moreDocuments string) *clusterfile.Cluster {
	t.Helper()
	cluster, err := clusterfile.Parse("Clusterfile", []byte(`apiVersion: apps.sealos.io/v1beta1
kind: Cluster
metadata: {name: demo}
spec:
  image: ["kubernetes:v1.34.3"]
  hosts: [{ips: [192.168.1.1], roles: [master]}]
`+moreDocuments))
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

func on(link, prefix string) LinkPrefix { return LinkPrefix{link, netip.MustParsePrefix(prefix)} }

// fitMaster is the nth of hosts that have nothing wrong.
func fitMaster(n int) *Host {
	ip := netip.AddrFrom4([4]byte{192, 168, 1, byte(n)})
	return &Host{
		Host: clusterfile.Host{IP: ip, Role: clusterfile.Master, SSH: clusterfile.SSH{User: "alice", Port: 2222}},
		Facts: &Facts{
			Root: true, Systemd: true, Hostname: fmt.Sprint("host-", n), MachineID: fmt.Sprint("id-", n), Arch: "amd64",
			CPUs: 2, Memory: 1900 << 20, DiskFree: 8 << 30, Ports: []uint16{22, 53},
			Addresses: []LinkPrefix{on("lo", "127.0.0.1/8"), on("eth0", ip.String()+"/24")},
			Routes:    []LinkPrefix{on("eth0", "192.168.1.0/24")},
		},
	}
}

func failed(err error) func(*Host) { return func(h *Host) { h.Facts, h.Err = nil, err } }

func withRoute(prefix string) func(*Host) {
	return func(h *Host) { h.Facts.Routes = append(h.Facts.Routes, on("tun0", prefix)) }
}

func withAddress(prefix string) func(*Host) {
	return func(h *Host) { h.Facts.Addresses = append(h.Facts.Addresses, on("eth1", prefix)) }
}

func TestOneReportHasEveryFaultWithItsRemedy(t *testing.T) {
	faults := []struct {
		spoil                  func(*Host)
		check, problem, remedy string
	}{
		{failed(ssh.ErrUnreachable), "login", "no answer", "host is on"},
		{failed(ssh.ErrNoSSH), "login", "no SSH", "2222"},
		{failed(ssh.ErrLogin), "login", "login failed", "ssh.passwd"},
		{failed(ssh.ErrHostKey), "host-key", "changed", "--accept-host-key 192.168.1."},
		{failed(ssh.ErrNotRoot), "root", "cannot become root", "let alice use sudo"},
		{failed(errors.New("disk on fire")), "facts", "disk on fire", "run again"},
		{func(h *Host) { h.Facts.Root = false }, "root", "not run as root", "sudo"},
		{func(h *Host) { h.Facts.Systemd = false }, "systemd", "not running", "systemd"},
		{func(h *Host) { h.Facts.Arch = "riscv64" }, "architecture", "riscv64", "amd64 or arm64"},
		{func(h *Host) { h.Facts.MissingPrograms, h.Facts.Addresses = []string{"ip"}, nil }, "programs", "find ip", "iproute2"},
		{func(h *Host) { h.Facts.Hostname = "my_host" }, "hostname", "my_host", "hostnamectl"},
		{func(h *Host) { h.Facts.Hostname = strings.Repeat("a", 64) }, "hostname", "cannot name a node", "63"},
		{func(h *Host) { h.Facts.Hostname = "HOST-1" }, "hostname", "same hostname as 192.168.1.1", "hostnamectl"},
		{func(h *Host) { h.Facts.MachineID = "id-1" }, "machine-id", "same machine id as 192.168.1.1", "systemd-machine-id-setup"},
		{func(h *Host) { h.Facts.Addresses = h.Facts.Addresses[:1] }, "address", "not the address", "address of its own"},
		{func(h *Host) { h.Facts.CPUs = 1 }, "cpu", "has 1 CPU", "more CPUs"},
		{func(h *Host) { h.Facts.Memory = 1 << 30 }, "memory", "1.0 GiB", "more memory"},
		{func(h *Host) { h.Facts.DiskFree = 1 << 30 }, "disk", "1.0 GiB", "/var/lib"},
		{func(h *Host) { h.Facts.ClockOffset = -time.Minute }, "clock", "1m0s behind", "timedatectl"},
		{func(h *Host) { h.Facts.ClockOffset = 6 * time.Second }, "clock", "6s ahead", "timedatectl"},
		{func(h *Host) { h.Facts.Ports = []uint16{6443, 6443} }, "port", "6443", "ss -ltnp"},
		{func(h *Host) { h.Facts.Ports = []uint16{2380} }, "port", "2380", "ss -ltnp"},
		{func(h *Host) { h.Facts.Ports = []uint16{5055} }, "port", "5055", "ss -ltnp"},
		{func(h *Host) { h.Role, h.Facts.Ports = clusterfile.Node, []uint16{10250} }, "port", "10250", "ss -ltnp"},
		{func(h *Host) { h.Facts.Software = []string{"/usr/bin/dockerd"} }, "foreign-software", "/usr/bin/dockerd", "uninstall"},
		{func(h *Host) { h.Facts.Data = []string{"/var/lib/etcd"} }, "foreign-data", "/var/lib/etcd", "move"},
		{withAddress("10.130.0.5/20"), "subnet", "overlaps 10.130.0.0/20 on eth1", "podSubnet"},
		{withRoute("10.96.1.0/24"), "subnet", "overlaps 10.96.1.0/24 on tun0", "serviceSubnet"},
		{withAddress("10.103.97.9/24"), "subnet", "the VIP", "spec.vip"},
	}
	hosts := []*Host{fitMaster(1)}
	for i, fault := range faults {
		hosts = append(hosts, fitMaster(i+2))
		fault.spoil(hosts[i+1])
	}
	findings := Preflight(parseCluster(t, ""), hosts, nil, nil)
	if len(findings) != len(faults) {
		t.Fatalf("%d findings for %d faults: %+v", len(findings), len(faults), findings)
	}
	for i, want := range faults {
		got := findings[i]
		if got.Host != hosts[i+1].IP || got.Check != want.check || !strings.Contains(got.Problem, want.problem) || !strings.Contains(got.Remedy, want.remedy) {
			t.Errorf("got %+v, want %s: %q, %q", got, want.check, want.problem, want.remedy)
		}
	}
}

func wantChecks(t *testing.T, findings []Finding, want ...string) {
	t.Helper()
	var got []string
	for _, finding := range findings {
		if finding.Host.IsValid() {
			finding.Check += " " + finding.Host.String()
		}
		got = append(got, finding.Check)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %q", findings, want)
	}
}

func TestOrdinaryHostsHaveNoFindings(t *testing.T) {
	for name, change := range map[string]func(*Host){
		"arm64":                  func(h *Host) { h.Facts.Arch = "arm64" },
		"qualified name":         func(h *Host) { h.Facts.Hostname = fmt.Sprintf("Node-%d.Example.com", h.IP.As4()[3]) },
		"no machine id":          func(h *Host) { h.Facts.MachineID = "" },
		"summary route":          withRoute("10.0.0.0/8"),
		"VPN that takes all":     withRoute("0.0.0.0/1"),
		"Tailscale":              withAddress("100.101.1.2/32"),
		"IPv6":                   withAddress("fd00::5/64"),
		"next to the pod subnet": withAddress("10.160.0.1/16"),
		"slow to answer": func(h *Host) {
			h.Facts.ClockOffset, h.Facts.ClockError = time.Duration(h.IP.As4()[3])*20*time.Second, 20*time.Second
		},
		"small node with a master's ports": func(h *Host) {
			h.Role, h.Facts.CPUs, h.Facts.Memory, h.Facts.Ports = clusterfile.Node, 1, 900<<20, []uint16{6443, 2379}
		},
		"half joined": func(h *Host) {
			h.Facts.Record, h.Facts.Ports, h.Facts.Software = &protocol.Record{}, []uint16{10250}, []string{"/usr/local/bin/kubelet"}
			withRoute("10.128.1.0/24")(h)
		},
	} {
		t.Run(name, func(t *testing.T) {
			hosts := []*Host{fitMaster(1), fitMaster(2)}
			change(hosts[0])
			change(hosts[1])
			wantChecks(t, Preflight(parseCluster(t, ""), hosts, nil, nil))
		})
	}
}

func TestAMasterMayAlsoHostTheExternalEtcd(t *testing.T) {
	host := fitMaster(1)
	host.Facts.Ports, host.Facts.Data = []uint16{2379, 2380}, []string{"/var/lib/etcd"}
	wantChecks(t, Preflight(parseCluster(t, `---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
etcd: {external: {endpoints: ["https://192.168.1.1:2379"]}}
`), []*Host{host}, nil, nil))
}

func TestAJoiningHostIsComparedWithMembersAndNodes(t *testing.T) {
	member, unread, clone, namesake, returning := fitMaster(1), fitMaster(2), fitMaster(3), fitMaster(4), fitMaster(5)
	unread.Facts = nil
	clone.Facts.MachineID = member.Facts.MachineID
	namesake.Facts.Hostname = "host-2"
	nodes := []kube.Node{{Name: "host-2", IP: unread.IP}, {Name: "host-5", IP: returning.IP}}
	wantChecks(t, Preflight(parseCluster(t, ""), []*Host{clone, namesake, returning}, []*Host{member, unread}, nodes),
		"machine-id 192.168.1.3", "hostname 192.168.1.4")
}

func TestTheClockThatIsWrongIsNamed(t *testing.T) {
	at := func(n int, offset time.Duration) *Host {
		host := fitMaster(n)
		host.Facts.ClockOffset = offset
		return host
	}
	cluster := parseCluster(t, "")
	wantChecks(t, Preflight(cluster, []*Host{at(1, 0), at(2, time.Hour)}, nil, nil), "clock 192.168.1.2")
	wantChecks(t, Preflight(cluster, []*Host{at(1, 0), at(2, -time.Hour)}, nil, nil), "clock 192.168.1.2")
	wantChecks(t, Preflight(cluster, []*Host{at(1, time.Hour), at(2, time.Hour)}, nil, nil), "clock")
	wantChecks(t, Preflight(cluster, []*Host{at(1, 0), at(2, 0)}, []*Host{at(3, time.Minute)}, nil), "clock 192.168.1.1", "clock 192.168.1.2")
}
