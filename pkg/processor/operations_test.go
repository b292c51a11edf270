package processor

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// operations are what a task does to the world. A run may be cut off after any of them.
func (s *simulation) operations(step string, host *checker.Host) []func() {
	if host == nil {
		return s.clusterOperations(step)
	}
	m := s.at(host.IP)
	if step != "leave" {
		s.require(m.reachable() && host.Facts != nil, "%s needs SSH to %d", step, m.n)
	}
	if step != "sync-ipvs" {
		s.require(s.session.inScope(host.IP), "%s touches %d, which the command did not name", step, m.n)
	}
	switch step {
	case "preprocess":
		return []func(){func() { s.claim(host) }, func() { s.giveRecord(host) }}
	case "bootstrap":
		return []func(){func() { m.installed = true }, func() { s.balance(host) }, func() { m.stopped = false }}
	case "init":
		return append([]func(){func() { m.member, m.etcd = voter, true }}, s.finishMaster(host)...)
	case "join":
		if host.Role == master {
			return append(s.joinEtcd(m), s.finishMaster(host)...)
		}
		return append([]func(){func() { s.needAPI(s.stage.steady()); m.kubelet, m.node.exists = true, true }}, s.settle(host)...)
	case "sync-ipvs":
		return []func(){func() { s.claim(host); s.balance(host) }}
	case "leave":
		return s.leave(host)
	case "undo-bootstrap":
		return s.undo(m)
	case "verify":
		return []func(){func() { s.require(m.crashes || m.reports(s.serving()), "%d never becomes Ready", m.n) }}
	}
	s.Fatalf("the simulation lacks the step %s", step)
	return nil
}

func (s *simulation) clusterOperations(step string) (operations []func()) {
	switch step {
	case "preprocess":
		return []func(){s.recordIntent}
	case "configure":
		return []func(){func() { s.record.Phase, s.record.Founders, s.record.Balanced = state.Formed, nil, s.work.masters }}
	case "evacuate-storage":
		for _, leaving := range s.stage.leave {
			if m := s.at(leaving.IP); leaving.node != "" {
				operations = append(operations, func() { s.needAPI(s.stage.steady()); m.node.cordoned = true })
			}
		}
		return operations
	case "drain":
		for _, leaving := range s.stage.leave {
			if m := s.at(leaving.IP); leaving.drain {
				operations = append(operations, func() {
					s.needAPI(s.stage.steady())
					s.require(m.reports(s.serving()), "%d cannot end its pods", m.n)
					m.node.cordoned = true
				})
			}
		}
		return operations
	case "sync-node":
		for _, seat := range s.work.unmarked {
			s.require(s.session.inScope(seat.IP), "sync-node touches %s, which the command did not name", seat.IP)
			operations = append(operations, func() { s.at(seat.IP).node.cordoned = false }, s.settle(seat.Host)[1])
		}
		return operations
	case "verify":
		return []func(){s.conclude}
	}
	s.Fatalf("the simulation lacks the step %s", step)
	return nil
}

func (s *simulation) recordIntent() {
	if s.session.record == nil {
		s.record = state.Record{Name: clusterName, ID: fmt.Sprint(s.order.Uint64())}
		for _, founder := range s.work.founders {
			s.record.Founders = append(s.record.Founders, state.Peer{IP: founder.IP})
		}
		return
	}
	s.recorded = s.session.involved(s.work)
	if slices.ContainsFunc(s.work.stages, func(stage stage) bool { return !slices.Equal(stage.before, stage.after) }) {
		s.record.Balanced = nil
	}
}

func (s *simulation) conclude() {
	s.require(slices.Equal(s.voters().addresses(), s.work.masters), "the voters are %v, not %v", s.voters(), s.work.masters)
	if s.work.founders != nil {
		return
	}
	s.recorded = s.session.desired.Hosts
	if s.session.only == nil || len(s.session.contacted()) == len(s.session.hosts) {
		s.record.Balanced = s.work.masters
	}
}

func (s *simulation) claim(host *checker.Host) {
	m, owner := s.at(host.IP), protocol.Owner{Cluster: clusterName, ClusterID: s.record.ID, Role: string(host.Role)}
	s.require(!m.byHand && (!m.installed || m.owner == owner), "%d is claimed as %v, but is in use as %v", m.n, owner, m.owner)
	if m.owner = owner; m.stage == "" {
		m.stage = protocol.Claimed
	}
}

func (s *simulation) giveRecord(host *checker.Host) {
	if host.Role != master {
		return
	}
	if s.at(host.IP).holdsRecord = true; s.record.Phase == "" {
		s.record.Phase, s.recorded = state.Founding, s.session.involved(s.work)
	}
}

func (s *simulation) balance(host *checker.Host) {
	if host.Role == worker {
		s.at(host.IP).balancer = s.stage.after
	}
}

func (s *simulation) needAPI(masters []netip.Addr) {
	s.require(slices.ContainsFunc(s.serving(), func(n int) bool { return s.host(n).reachable() && slices.Contains(masters, address(n)) }),
		"none of %v can be asked", masters)
}

func (s *simulation) joinEtcd(m *machine) []func() {
	unlessVoter := func(operation func()) func() {
		return func() {
			if m.member != voter {
				operation()
			}
		}
	}
	dropLearners := func() { s.with(voteRemoved, s.where(func(m *machine) bool { return m.member == learner })...) }
	return []func(){
		dropLearners,
		unlessVoter(func() { m.etcd = false }),
		unlessVoter(func() { m.member = learner }),
		unlessVoter(func() { m.etcd = true }),
		unlessVoter(func() { m.member = voter }),
	}
}

func (s *simulation) finishMaster(host *checker.Host) []func() {
	m := s.at(host.IP)
	return append([]func(){func() { m.api, m.kubelet, m.node.exists = true, true, true }, func() { m.node.master = true }}, s.settle(host)...)
}

func (s *simulation) settle(host *checker.Host) []func() {
	m := s.at(host.IP)
	return []func(){
		func() { m.stage = protocol.Joined },
		func() { m.node.settled, m.node.labels, m.node.taints = true, host.Labels, host.Taints },
	}
}

func (s *simulation) leave(host *checker.Host) (operations []func()) {
	m := s.at(host.IP)
	ours := host.BelongsTo(s.record.ID)
	if ours {
		operations = append(operations, func() { m.stage = protocol.Leaving })
	}
	if slices.ContainsFunc(s.stage.leave, func(leaving departure) bool { return leaving.Host == host && leaving.role == master }) {
		operations = append(operations, func() { s.needAPI(s.stage.steady()); m.api = m.api && !ours }, func() { m.member = noMember })
	}
	return append(operations, func() { s.needAPI(s.stage.steady()); m.node = nodeObject{} })
}

func (s *simulation) undo(m *machine) []func() {
	stop := func() {
		s.require(!m.byHand && (!m.installed || m.owner.ClusterID == s.record.ID), "%d is cleaned, but is not ours", m.n)
		s.require(m.member == noMember && !m.node.exists, "%d is cleaned while it is in the cluster", m.n)
		stopped(s.world, m)
	}
	return []func(){stop, m.wipe}
}
