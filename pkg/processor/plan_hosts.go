package processor

import (
	"errors"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// verdict is what becomes of one host. With neither leave nor join set, it stays as it is.
type verdict struct {
	leave *departure
	join  bool
}

// judge decides about one host of a formed cluster, and adds what must be said of it to the plan.
func (s *situation) judge(seat *seat, plan *Plan) verdict {
	switch {
	case uncontacted(seat.Host):
		if seat.node != nil && seat.wanted != nil && s.live.Silent(*seat.node) {
			plan.warn("%s is down, and is left as it is", seat.IP)
		}
		return verdict{}
	case seat.Err != nil:
		return s.judgeUnreachable(seat, plan)
	case !s.inScope(seat.IP):
		return verdict{}
	case seat.BelongsTo(s.record.ID):
		return s.judgeOurs(seat)
	default:
		return s.judgeStranger(seat)
	}
}

func (s *situation) departureOf(seat *seat, reason string) *departure {
	leaving := &departure{Host: seat.Host, role: seat.currentRole(), reason: reason}
	if seat.node != nil {
		leaving.node = seat.node.Name
		// Only a kubelet that reports can end pods. A host that is marked as leaving has been drained.
		leaving.drain = !s.live.Silent(*seat.node) && seat.Stage() != protocol.Leaving
	}
	return leaving
}

// dead needs two witnesses, since a host that only SSH cannot reach may be serving.
func (s *situation) dead(seat *seat) bool {
	return errors.Is(seat.Err, ssh.ErrUnreachable) && (seat.node == nil || s.live.Silent(*seat.node)) && (seat.member == nil || !seat.member.Healthy)
}

func (s *situation) judgeUnreachable(seat *seat, plan *Plan) verdict {
	silent := errors.Is(seat.Err, ssh.ErrUnreachable) || errors.Is(seat.Err, ssh.ErrNoSSH)
	// A learner has yet to join, and the next master to do so drops it.
	joined := seat.inCluster() && (seat.member == nil || !seat.member.Learner)
	stays := seat.wanted != nil && joined && seat.currentRole() == seat.Role
	switch {
	case !s.inScope(seat.IP), stays && silent:
		plan.warn("%s is skipped, and a later apply will catch it up: %v", seat.IP, seat.Err)
		return verdict{}
	case seat.wanted != nil && !seat.inCluster():
		return verdict{join: true} // preflight reports it with the rest
	case seat.wanted == nil && (s.dead(seat) || !seat.inCluster()):
		leaving := s.departureOf(seat, "it is dead")
		if !s.dead(seat) {
			leaving.reason = "it has left the cluster"
		}
		leaving.notCleaned = seat.Err.Error()
		return verdict{leave: leaving}
	}
	finding := checker.ConnectionFinding(seat.Host)
	if silent && !s.dead(seat) {
		finding.Problem += "; it is not dead, as it still takes part in the cluster or answers on the network"
		finding.Remedy = "restore SSH to it, or power it off"
	}
	plan.refuse(finding)
	return verdict{}
}

func (s *situation) judgeOurs(seat *seat) verdict {
	rejoin := func(reason string) verdict { return verdict{leave: s.departureOf(seat, reason), join: true} }
	switch {
	case seat.wanted == nil:
		return verdict{leave: s.departureOf(seat, "")}
	case seat.currentRole() != seat.Role:
		return rejoin("its role changes")
	case seat.Stage() == protocol.Leaving:
		return rejoin("it had begun to leave")
	case seat.Facts.AgentConfig != nil && seat.Facts.AgentConfig.NodeIP != seat.IP:
		return rejoin("its address has changed")
	case seat.Stage() == protocol.Joined && seat.Role == clusterfile.Master && !seat.inControlPlane && !s.kubeadm.ExternalEtcd():
		return rejoin("etcd has removed it")
	default:
		return verdict{join: seat.Stage() != protocol.Joined || seat.node == nil}
	}
}

// judgeStranger decides about a host that has no record of this cluster.
func (s *situation) judgeStranger(seat *seat) verdict {
	switch {
	case seat.wanted != nil && (!seat.inCluster() || s.foreign(seat.Host) || len(seat.Facts.Software) > 0):
		return verdict{join: true} // preflight refuses what is not blank
	case s.foreign(seat.Host):
		leaving := s.departureOf(seat, "it has gone to another cluster")
		leaving.drain, leaving.notCleaned = false, "it is not this cluster's any more"
		return verdict{leave: leaving}
	case seat.Stage() == "" && len(seat.Facts.Software) > 0:
		leaving := s.departureOf(seat, "")
		leaving.notCleaned = "Slipway did not install " + strings.Join(seat.Facts.Software, ", ")
		return verdict{leave: leaving}
	case !seat.inCluster():
		return verdict{leave: s.departureOf(seat, "it has left the cluster")}
	default:
		leaving := s.departureOf(seat, "it was reinstalled")
		leaving.drain = false
		return verdict{leave: leaving, join: seat.wanted != nil}
	}
}
