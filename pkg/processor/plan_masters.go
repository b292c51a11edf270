package processor

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/etcd"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// checkMasters follows the control plane through the stages. It gives one reason to refuse, as the rest follow from it.
func (s *situation) checkMasters(w *work, initial []netip.Addr) *checker.Finding {
	if finding := checkLastMaster(w); finding != nil {
		return finding
	}
	if finding := s.checkQuorum(w); finding != nil {
		return finding
	}
	if finding := s.checkLock(w, initial); finding != nil {
		return finding
	}
	return s.checkAPI(w)
}

func checkLastMaster(w *work) *checker.Finding {
	finding := &checker.Finding{
		Check: "last-master", Problem: "no master would be left", Remedy: "add another master first, or destroy the cluster with `slipway reset`",
	}
	if len(w.masters) == 0 {
		return finding
	}
	if slices.ContainsFunc(w.stages, func(stage stage) bool { return len(stage.after) == 0 }) {
		finding.Problem = fmt.Sprintf("no master would be left while %s leaves and joins again", addressList(w.masters))
		finding.Remedy = "keep another master until that is done"
		return finding
	}
	return nil
}

// checkLock keeps two operators who each reach different masters from both going ahead.
// The majority must also outlast each removal, or an interrupted run could not be taken up again.
func (s *situation) checkLock(w *work, initial []netip.Addr) *checker.Finding {
	check := func(masters []netip.Addr, when string) *checker.Finding {
		unreached := slices.DeleteFunc(slices.Clone(masters), func(ip netip.Addr) bool { return s.hosts[ip].Facts != nil })
		reached, needed := len(masters)-len(unreached), etcd.Quorum(len(masters))
		if reached >= needed {
			return nil
		}
		return &checker.Finding{
			Check: "lock", Problem: fmt.Sprintf("%sSSH reaches %d of the %d masters, and the lock needs %d", when, reached, len(masters), needed),
			Remedy: "restore SSH to " + addressList(unreached),
		}
	}
	if finding := check(initial, ""); finding != nil && len(w.plan.Changes) > 0 {
		return finding
	}
	for _, stage := range w.stages {
		masters := stage.before
		for _, leaving := range stage.leave {
			masters = without(masters, leaving.IP)
			if finding := check(masters, fmt.Sprintf("once %s has left, ", leaving.IP)); finding != nil {
				return finding
			}
		}
	}
	return nil
}

// checkAPI wants a master that stays and serves: a vote in etcd says nothing of the API server beside it.
func (s *situation) checkAPI(w *work) *checker.Finding {
	serving := slices.Clone(s.live.Serving)
	for _, stage := range w.stages {
		if steady := stage.steady(); len(stage.leave) > 0 && !overlap(steady, serving) {
			return &checker.Finding{
				Check: "api", Problem: fmt.Sprintf("no API server answers on the masters that would be left: %s", addressList(steady)),
				Remedy: "mend one of them first (`slipway status` says what is wrong), or add a master",
			}
		}
		serving = append(serving, addressesOf(withRole(stage.join, clusterfile.Master))...)
		serving = append(serving, addressesOf(withRole(stage.repair, clusterfile.Master))...)
	}
	return nil
}

// checkStranded protects a worker that is serving but that will not be told of the new masters.
func (s *situation) checkStranded(w *work, seats []*seat, initial []netip.Addr) {
	seenTo := map[*checker.Host]bool{}
	for _, host := range w.workers {
		seenTo[host] = true
	}
	for _, leaving := range w.departures() {
		seenTo[leaving.Host] = true
	}
	for _, seat := range seats {
		if seenTo[seat.Host] || seat.node == nil || seat.currentRole() != clusterfile.Node || seat.Stage() == protocol.Leaving || s.dead(seat) {
			continue
		}
		known, behind := s.record.Behind[seat.IP]
		if !behind {
			known = initial
		}
		finding := checker.Finding{
			Host: seat.IP, Check: "stranded", Problem: "is running but cannot be reached, and would lose every master that it knows",
			Remedy: "restore SSH to it, or keep one of the present masters until then",
		}
		if seat.Facts != nil {
			known = seat.Facts.Balanced()
			finding.Problem = "is part-way through an earlier change, and would lose every master that it knows"
			finding.Remedy = "finish that change first with `slipway apply`"
		}
		if s.losesAll(w, known, initial) {
			w.plan.refuse(finding)
		}
	}
}

// losesAll reports whether some stage leaves none of the known masters that may be serving now.
func (s *situation) losesAll(w *work, known, initial []netip.Addr) bool {
	known = slices.DeleteFunc(slices.Clone(known), func(ip netip.Addr) bool {
		return !slices.Contains(initial, ip) || (s.hosts[ip].Facts != nil && !slices.Contains(s.live.Serving, ip))
	})
	return len(known) > 0 && slices.ContainsFunc(w.stages, func(stage stage) bool { return !overlap(known, stage.after) })
}

func overlap(a, b []netip.Addr) bool {
	return slices.ContainsFunc(a, func(ip netip.Addr) bool { return slices.Contains(b, ip) })
}

func without(addresses []netip.Addr, gone netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addresses), func(ip netip.Addr) bool { return ip == gone })
}
