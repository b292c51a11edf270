package processor

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/etcd"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// command is what the user runs: an apply of a file, an add or a delete.
type command struct {
	listed  []clusterfile.Host
	deleted hosts
	// aimed commands change the recorded hosts, where a file replaces them.
	aimed bool
}

func apply(masters, workers hosts) command { return command{listed: specs(masters, workers)} }
func add(masters, workers hosts) command {
	return command{listed: specs(masters, workers), aimed: true}
}
func remove(numbers ...int) command { return command{deleted: numbers, aimed: true} }

func (c command) desire(recorded []clusterfile.Host) ([]clusterfile.Host, map[netip.Addr]bool) {
	if !c.aimed {
		return c.listed, nil
	}
	only := map[netip.Addr]bool{}
	for _, spec := range slices.Concat(c.listed, specs(nil, c.deleted)) {
		only[spec.IP] = true
	}
	return append(slices.DeleteFunc(slices.Clone(recorded), func(spec clusterfile.Host) bool { return only[spec.IP] }), c.listed...), only
}

func clusterOf(hosts []clusterfile.Host) *clusterfile.Cluster {
	return &clusterfile.Cluster{
		Name: clusterName, Hosts: hosts, Images: []clusterfile.Image{{Name: "kubernetes:v1.34.3"}},
		Network: clusterfile.NetworkDefault, VIP: netip.MustParseAddr("10.103.97.2"), APIPort: 6443,
		PodSubnets: []netip.Prefix{netip.MustParsePrefix("10.128.0.0/11")}, ServiceSubnets: []netip.Prefix{netip.MustParsePrefix("10.96.0.0/22")},
	}
}

// look observes as a session does: the masters, through them the cluster, and then only hostsToContact.
func (w *world) look(c command) *session {
	s := &session{situation: situation{hosts: map[netip.Addr]*checker.Host{}, broken: map[netip.Addr][]string{}}}
	desired, only := c.desire(w.recorded)
	s.desired, s.only = clusterOf(desired), only
	if w.record.Phase != "" {
		s.record, s.recorded = new(w.record), clusterOf(w.recorded)
	}
	for _, spec := range slices.Concat(desired, w.recorded) {
		if host := s.know(spec)[0]; spec.Role == master {
			w.contact(s, host)
		}
	}
	if w.record.Phase == state.Formed {
		w.readLive(s)
	}
	for _, host := range s.hostsToContact() {
		w.contact(s, host)
	}
	return s
}

func (m *machine) name() string { return cmp.Or(m.hostname, fmt.Sprint("host", m.n)) }

func (w *world) contact(s *session, host *checker.Host) {
	m := w.at(host.IP)
	if host.Err = m.sshErr; m.off {
		host.Err = ssh.ErrUnreachable
	}
	if host.Err != nil {
		return
	}
	facts := &checker.Facts{Root: true, Systemd: true, Hostname: m.name(), Arch: "amd64", CPUs: 2, Memory: 4 << 30, DiskFree: 20 << 30}
	if m.stage != "" {
		facts.Record = &protocol.Record{Owner: m.owner, Stage: m.stage}
	}
	if m.holdsRecord {
		facts.Cluster = new(w.record)
	}
	if m.installed || m.byHand {
		facts.Software = []string{"/usr/bin/kubelet"}
	}
	if m.installed {
		facts.Record.Layers = []string{"sha256:1"}
		facts.AgentConfig = &config.Config{NodeName: m.name(), NodeIP: host.IP, Balancer: &config.Balancer{Masters: m.balancer}}
	}
	if m.stopped && m.stage == protocol.Joined && m.role() == host.Role && m.owner.ClusterID == w.record.ID {
		s.broken[host.IP] = []string{protocol.KubeletUnit}
	}
	host.Facts = facts
}

func (w *world) readLive(s *session) {
	serving := w.serving()
	s.live = &checker.Live{Now: time.Unix(1e9, 0), APIErr: errDown, EtcdErr: errDown}
	for _, host := range s.masters() {
		if slices.Contains(serving, number(host.IP)) {
			s.live.Serving, s.live.APIErr = append(s.live.Serving, host.IP), nil
		}
		if m := w.at(host.IP); m.member == voter && m.etcdUp() && w.hasQuorum() {
			s.live.EtcdErr = nil
		}
	}
	for i := range w.machines {
		m, ip := &w.machines[i], address(i+1)
		if m.member != noMember {
			member := etcd.Member{Name: m.name(), IP: ip, Learner: m.member == learner}
			s.live.Members = append(s.live.Members, checker.Member{Member: member, Healthy: m.etcdUp() && w.hasQuorum()})
			s.know(clusterfile.Host{IP: ip, Role: master})
		}
		if m.node.exists && s.live.APIErr == nil {
			marks := kube.MarksOf(clusterfile.Host{Labels: m.node.labels, Taints: m.node.taints})
			node := kube.Node{Name: m.name(), IP: ip, Master: m.node.master, Settled: m.node.settled, Draining: m.node.cordoned, Marks: marks, Managed: marks}
			if node.Ready = m.reports(serving); node.Ready {
				node.Heartbeat = s.live.Now
			}
			s.live.Nodes = append(s.live.Nodes, node)
			s.know(clusterfile.Host{IP: ip, Role: roleOf(node)})
		}
	}
}

var errDown = errors.New("connection refused")

func (s *session) contacted() (numbers hosts) {
	for _, host := range s.sortedHosts() {
		if !uncontacted(host) {
			numbers = append(numbers, number(host.IP))
		}
	}
	return numbers
}
