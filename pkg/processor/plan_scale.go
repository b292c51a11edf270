package processor

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// The stages of a change to a formed cluster, in order. etcd admits nobody while a voter is down,
// so such voters go first. Live hosts go last, when their pods and votes have somewhere to go.
const (
	repairing = iota
	clearing
	adding
	swappingOut // hosts with no vote that join again, perhaps to take one
	swappingIn
	removing
	returning // voters that join again
	stageCount
)

func (s *situation) planScale(w *work) {
	seats := s.seats()
	if s.live.APIErr != nil || s.live.EtcdErr != nil {
		s.planOutage(w, seats)
		return
	}
	s.checkEdits(w.plan)
	stages := make([]stage, stageCount)
	var members []*checker.Host
	var nodes []kube.Node
	for _, seat := range seats {
		if seat.inControlPlane {
			w.masters = append(w.masters, seat.IP)
		}
		verdict := s.judge(seat, w.plan)
		leaveAt, joinAt := s.stagesFor(seat, verdict)
		if leaving := verdict.leave; leaving != nil {
			leaving.dead = seat.node != nil && !leaving.drain && (!seat.BelongsTo(s.record.ID) || s.live.Silent(*seat.node))
			leaving.returns = verdict.join
			stages[leaveAt].leave = append(stages[leaveAt].leave, *verdict.leave)
		}
		if verdict.join {
			stages[joinAt].join = append(stages[joinAt].join, seat.Host)
		}
		switch {
		case verdict.leave != nil:
		case !verdict.join:
			s.keep(w, seat, &stages[repairing])
		case seat.node != nil && seat.node.Draining:
			w.unmarked = append(w.unmarked, seat) // a join that is taken up again keeps its Node, and so the cordon
		}
		// A name is free for a new host once the dead one that had it has been cleared.
		if verdict.leave == nil || leaveAt != clearing {
			if seat.node != nil {
				nodes = append(nodes, *seat.node)
			}
			if !verdict.join {
				members = append(members, seat.Host)
			}
		}
	}
	initial := w.masters
	w.schedule(stages)
	s.listChanges(w)
	s.preflight(w.plan, w.joiners(), members, nodes)
	if finding := s.checkMasters(w, initial); finding != nil {
		w.plan.refuse(*finding)
		return
	}
	s.checkStranded(w, seats, initial)
}

func (s *situation) stagesFor(seat *seat, verdict verdict) (leaveAt, joinAt int) {
	ailing := seat.member != nil && (!seat.member.Healthy || seat.member.Learner)
	switch {
	case verdict.leave == nil, ailing, !seat.BelongsTo(s.record.ID) && !verdict.leave.drain && seat.member == nil:
		return clearing, adding
	case verdict.join && !seat.inControlPlane:
		return swappingOut, swappingIn
	default:
		return removing, returning
	}
}

// keep notes what a host that stays still needs.
func (s *situation) keep(w *work, seat *seat, repairs *stage) {
	joined := seat.BelongsTo(s.record.ID) && seat.Stage() == protocol.Joined
	if joined && seat.Role == clusterfile.Node && seat.currentRole() == clusterfile.Node {
		w.workers = append(w.workers, seat.Host)
	}
	if !s.inScope(seat.IP) || seat.wanted == nil || seat.node == nil {
		return
	}
	if seat.node.Draining || !seat.node.HasMarks(kube.MarksOf(*seat.wanted)) {
		w.unmarked = append(w.unmarked, seat)
	}
	needsRepair := len(s.broken[seat.IP]) > 0
	if needsRepair {
		repairs.repair = append(repairs.repair, seat.Host)
	}
	notReady := !seat.node.Ready && s.desired.Network == clusterfile.NetworkDefault
	if joined && notReady {
		w.plan.warn("%s is not Ready: %s", seat.IP, seat.node.Trouble)
	}
	if joined && (needsRepair || notReady) {
		w.unready = append(w.unready, seat.Host)
	}
}

// schedule drops the empty stages, and follows the masters and workers through the others.
func (w *work) schedule(stages []stage) {
	for _, stage := range stages {
		if len(stage.repair)+len(stage.join)+len(stage.leave) == 0 {
			continue
		}
		// A voter that is down keeps others out of etcd, and a master that SSH cannot reach weighs against the lock.
		stage.join = putFirst(stage.join, func(host *checker.Host) bool { return slices.Contains(w.masters, host.IP) })
		stage.leave = putFirst(stage.leave, func(leaving departure) bool { return leaving.Facts == nil })
		stage.before, stage.after = w.masters, slices.Clone(w.masters)
		for _, leaving := range stage.leave {
			stage.after = without(stage.after, leaving.IP)
		}
		stage.after = append(stage.after, addressesOf(withRole(stage.join, clusterfile.Master))...)
		slices.SortFunc(stage.after, netip.Addr.Compare)
		stage.after = slices.Compact(stage.after)
		if !slices.Equal(stage.before, stage.after) {
			stage.sync = w.workers
		}
		w.masters, w.workers = stage.after, slices.Concat(w.workers, withRole(stage.join, clusterfile.Node))
		w.stages = append(w.stages, stage)
	}
}

func putFirst[T any](list []T, urgent func(T) bool) []T {
	var first, rest []T
	for _, item := range list {
		if urgent(item) {
			first = append(first, item)
		} else {
			rest = append(rest, item)
		}
	}
	return append(first, rest...)
}

func withRole(hosts []*checker.Host, role clusterfile.Role) []*checker.Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(host *checker.Host) bool { return host.Role != role })
}

func (s *situation) listChanges(w *work) {
	joining := map[*checker.Host]bool{}
	for _, stage := range w.stages {
		for _, host := range stage.repair {
			w.plan.change(ActionRepair, host, strings.Join(s.broken[host.IP], ", "))
		}
		for _, leaving := range stage.leave {
			w.plan.remove(leaving)
		}
		for _, host := range stage.join {
			w.plan.change(ActionJoin, host, "")
			joining[host] = true
		}
	}
	for _, worker := range w.workers {
		if !joining[worker] && !slices.Equal(worker.Facts.Balanced(), w.masters) {
			w.plan.change(ActionSyncIPVS, worker, addressList(w.masters))
		}
	}
	for _, seat := range w.unmarked {
		w.plan.change(ActionSyncNode, seat.Host, "labels and taints")
	}
}
