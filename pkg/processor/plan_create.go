package processor

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// planCreate founds a cluster. One whose founding was interrupted keeps its founders,
// and whatever else the file has changed since is left to the next plan.
func (s *situation) planCreate(w *work) {
	w.masters = desiredMasters(s.desired)
	if s.record != nil {
		s.keepFounders(w)
	}
	for _, seat := range s.seats() {
		switch {
		case seat.wanted != nil && slices.Contains(w.masters, seat.IP):
			w.founders = append(w.founders, seat.Host)
			w.plan.change(ActionInit, seat.Host, "")
		case seat.wanted != nil && seat.Role == clusterfile.Node && (s.record == nil || s.foreign(seat.Host) || seat.Stage() == "" || s.staysWorker(seat)):
			w.workers = append(w.workers, seat.Host)
		case s.record != nil:
			w.partial = true
		}
	}
	for _, worker := range w.workers {
		w.plan.change(ActionJoin, worker, "")
	}
	w.stages = []stage{{join: w.workers, before: w.masters, after: w.masters}}
	s.preflight(w.plan, w.receivers(), nil, nil)
	if w.partial {
		w.plan.warn("the create that was interrupted is finished first; the other changes are planned after it")
	}
}

func (s *situation) staysWorker(seat *seat) bool {
	return seat.currentRole() == clusterfile.Node && seat.Stage() != protocol.Leaving
}

func (s *situation) keepFounders(w *work) {
	wanted := w.masters
	w.masters = founderAddresses(s.record.Founders)
	for _, ip := range w.masters {
		if !slices.Contains(wanted, ip) {
			w.plan.refuse(checker.Finding{
				Host: ip, Check: "unfinished", Problem: "is one of the first masters of a create that was interrupted",
				Remedy: "list it as a master until the cluster is up, or start afresh with `slipway reset`",
			})
		}
	}
}

func founderAddresses(founders []state.Peer) []netip.Addr {
	addresses := make([]netip.Addr, len(founders))
	for i, founder := range founders {
		addresses[i] = founder.IP
	}
	return addresses
}
