package processor

import (
	"flag"
	"net/netip"
	"os"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// TestMain seeds the property tests. -rapid.seed and -rapid.checks on the command line still win.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

const (
	clusterName = "test"
	clusterID   = "first"
	master      = clusterfile.Master
	worker      = clusterfile.Node
)

// hosts are known by number: host 7 is at 192.168.0.7.
type hosts []int

func address(n int) netip.Addr { return netip.AddrFrom4([4]byte{192, 168, byte(n >> 8), byte(n)}) }

func number(ip netip.Addr) int { return int(ip.As4()[2])<<8 | int(ip.As4()[3]) }

func span(first, last int) (all hosts) {
	for n := first; n <= last; n++ {
		all = append(all, n)
	}
	return all
}

func (h hosts) addresses() (addresses []netip.Addr) {
	for _, n := range h {
		addresses = append(addresses, address(n))
	}
	return addresses
}

type membership int

const (
	noMember membership = iota
	learner
	voter
)

// machine is one host as it really is, with what the cluster holds about it. The zero value is blank.
type machine struct {
	n        int
	hostname string
	off      bool
	sshErr   error
	// byHand has a Kubernetes that Slipway did not install.
	byHand bool

	owner       protocol.Owner
	stage       protocol.Stage
	holdsRecord bool
	installed   bool
	// stopped services are restarted by a repair. An API server that crashes is beyond one.
	stopped, crashes bool
	// These have their configuration, and run if the host does.
	etcd, api, kubelet bool
	balancer           []netip.Addr

	member membership
	node   nodeObject
}

type nodeObject struct {
	exists, master, settled, cordoned bool
	labels                            map[string]string
	taints                            []clusterfile.Taint
}

func (m *machine) running() bool { return m.installed && !m.off && !m.stopped }
func (m *machine) etcdUp() bool  { return m.running() && m.etcd && m.member != noMember }

func (m *machine) reachable() bool { return !m.off && m.sshErr == nil }

func (m *machine) role() clusterfile.Role { return clusterfile.Role(m.owner.Role) }

// wipe leaves what the cluster holds about the host.
func (m *machine) wipe() { *m = machine{n: m.n, hostname: m.hostname, member: m.member, node: m.node} }

// world stands in for hosts, etcd and Kubernetes. It shares no reasoning with the planner.
type world struct {
	machines []machine
	// record has no phase until a master holds it.
	record   state.Record
	recorded []clusterfile.Host
}

func (w *world) host(n int) *machine { return &w.machines[n-1] }

func (w *world) at(ip netip.Addr) *machine { return w.host(number(ip)) }

func (w *world) clone() *world {
	clone := *w
	clone.machines = slices.Clone(w.machines)
	return &clone
}

func (w *world) where(matches func(*machine) bool) (found hosts) {
	for i := range w.machines {
		if matches(&w.machines[i]) {
			found = append(found, i+1)
		}
	}
	return found
}

func (w *world) voters() hosts { return w.where(func(m *machine) bool { return m.member == voter }) }

func (w *world) votersDown() hosts {
	return w.where(func(m *machine) bool { return m.member == voter && !m.etcdUp() })
}

func (w *world) hasQuorum() bool { return 2*len(w.votersDown()) < len(w.voters()) }

// serving are the hosts whose API server answers. Each talks only to the etcd member beside it.
func (w *world) serving() hosts {
	if !w.hasQuorum() {
		return nil
	}
	return w.where(func(m *machine) bool { return m.member == voter && m.etcdUp() && m.api && !m.crashes })
}

// reports says whether a host's kubelet reaches an API server: a master's own, or one in a worker's balancer.
func (m *machine) reports(serving hosts) bool {
	if m.byHand {
		return !m.off
	}
	return m.running() && m.kubelet && slices.ContainsFunc(serving, func(n int) bool { return n == m.n || slices.Contains(m.balancer, address(n)) })
}

func blankHosts(count int) *world {
	w := &world{machines: make([]machine, count)}
	for i := range w.machines {
		w.machines[i].n = i + 1
	}
	return w
}

const spareHosts = 6

// cluster is formed and well, with blank hosts beside it.
func cluster(masters, workers hosts) *world {
	w := blankHosts(slices.Max(slices.Concat(masters, workers)) + spareHosts)
	w.record = state.Record{Name: clusterName, ID: clusterID, Phase: state.Formed, Balanced: masters.addresses()}
	w.recorded = specs(masters, workers)
	for _, spec := range w.recorded {
		m := w.at(spec.IP)
		m.owner, m.stage = protocol.Owner{Cluster: clusterName, ClusterID: clusterID, Role: string(spec.Role)}, protocol.Joined
		m.installed, m.kubelet, m.node = true, true, nodeObject{exists: true, master: spec.Role == master, settled: true}
		if spec.Role == master {
			m.holdsRecord, m.etcd, m.api, m.member = true, true, true, voter
		} else {
			m.balancer = w.record.Balanced
		}
	}
	return w
}

func specs(masters, workers hosts) (all []clusterfile.Host) {
	for _, n := range masters {
		all = append(all, clusterfile.Host{IP: address(n), Role: master})
	}
	for _, n := range workers {
		all = append(all, clusterfile.Host{IP: address(n), Role: worker})
	}
	return all
}

// condition is something that has happened to a host.
type condition func(*world, *machine)

func (w *world) with(happened condition, numbers ...int) *world {
	for _, n := range numbers {
		happened(w, w.host(n))
	}
	return w
}

func dead(_ *world, m *machine)        { m.off = true }
func reinstalled(_ *world, m *machine) { m.wipe() }
func keyChanged(_ *world, m *machine)  { m.wipe(); m.sshErr = ssh.ErrHostKey }
func refusesSSH(_ *world, m *machine)  { m.sshErr = ssh.ErrNoSSH }
func dropsSSH(_ *world, m *machine)    { m.sshErr = ssh.ErrUnreachable }
func stopped(_ *world, m *machine)     { m.stopped = m.installed }
func apiCrashes(_ *world, m *machine)  { m.crashes = m.api }
func nodeDeleted(_ *world, m *machine) { m.node = nodeObject{} }
func cordoned(_ *world, m *machine)    { m.node.cordoned = m.node.exists }
func voteRemoved(_ *world, m *machine) { m.member = noMember }

func unrecorded(w *world, m *machine) {
	w.recorded = slices.DeleteFunc(slices.Clone(w.recorded), func(spec clusterfile.Host) bool { return spec.IP == address(m.n) })
}

func joinedByHand(_ *world, m *machine) { m.byHand, m.node.exists = true, true }

func ofAnotherCluster(_ *world, m *machine) {
	m.wipe()
	m.owner, m.stage, m.installed = protocol.Owner{Cluster: clusterName, ClusterID: "other", Role: string(worker)}, protocol.Joined, true
}

// behind is a worker that has missed every master but the first.
func behind(_ *world, m *machine) { m.balancer = m.balancer[:min(1, len(m.balancer))] }

// skippedEarlier is such a worker that the record knows to be behind.
func skippedEarlier(w *world, m *machine) {
	behind(w, m)
	w.record.Behind = map[netip.Addr][]netip.Addr{address(m.n): m.balancer}
}

// The rest are where a run was cut off.

func bootstrapped(_ *world, m *machine) {
	m.stage, m.etcd, m.api, m.kubelet, m.member, m.node = protocol.Claimed, false, false, false, noMember, nodeObject{}
}

func leftAsLearner(w *world, m *machine) {
	if bootstrapped(w, m); m.role() == master {
		m.member = learner
	}
}

// almostJoined has its vote or its Node.
func almostJoined(_ *world, m *machine) {
	m.stage, m.api, m.node = protocol.Claimed, false, nodeObject{exists: m.role() == worker}
}

func leaving(w *world, m *machine) {
	cordoned(w, m)
	m.stage, m.api = protocol.Leaving, false
}

func almostGone(w *world, m *machine) {
	leaving(w, m)
	m.member, m.node = noMember, nodeObject{}
}
