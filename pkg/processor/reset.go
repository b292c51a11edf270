package processor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/bootstrap"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Reset destroys a cluster, and removes from its hosts what Slipway put there.
// It cleans all the hosts that it can reach, and fails if there were others.
func Reset(ctx context.Context, target Target, options Options) (plan *Plan, err error) {
	err = inSession(ctx, "reset", toChange, target, options, func(ctx context.Context, s *session) error {
		r := &reset{session: s}
		if err := s.check(ctx, r.observe); err != nil {
			return err
		}
		r.decide()
		plan = r.plan
		plan.Steps = append(plan.Steps, r.pipeline().names()...)
		if err := s.approve(plan); err != nil {
			return err
		}
		if err := errors.Join(append(r.notCleaned, r.pipeline().run(ctx, s.emit))...); err != nil {
			return err
		}
		if r.keepsHome || (s.record != nil && s.remembered != nil && s.record.ID != s.rememberedID) {
			return nil
		}
		return s.home.Forget(s.target.Name)
	})
	return plan, err
}

func (r *reset) observe(ctx context.Context) error {
	s := r.session
	find := s.findRecord
	if s.target.Cluster == nil && (s.remembered == nil || s.target.Master.IsValid()) {
		find = s.requireRecord // nothing else says which hosts are meant
	}
	if err := find(ctx); err != nil {
		return err
	}
	if s.desired = s.target.Cluster; s.desired != nil {
		r.spareOtherClusters()
	}
	switch {
	case s.record != nil:
		s.recall(s.recorded.Hosts...)
	case s.remembered != nil:
		s.recall(s.remembered.Hosts...)
	}
	if err := s.contact(ctx, s.sortedHosts(), false); err != nil || s.desired == nil {
		return err
	}
	return s.checkClusterNames()
}

// spareOtherClusters holds a Clusterfile to the cluster that has one of its masters. Names repeat,
// so the home or one mistyped worker may have led to another.
func (r *reset) spareOtherClusters() {
	s := r.session
	hasMaster := func(cluster *clusterfile.Cluster) bool {
		roles := rolesIn(cluster)
		return slices.ContainsFunc(desiredMasters(s.desired), func(ip netip.Addr) bool { return roles[ip] == clusterfile.Master })
	}
	if s.record != nil && !hasMaster(s.recorded) {
		r.spared, s.record, s.recorded = s.record.ID, nil, nil
	}
	if s.remembered != nil && (s.rememberedID == r.spared || (s.record == nil && !hasMaster(s.remembered))) {
		r.keepsHome, s.remembered, s.rememberedID = true, nil, ""
	}
	s.forgetBystanders()
}

type reset struct {
	session          *session
	plan             *Plan
	masters, workers []*checker.Host
	notCleaned       []error
	// spared is the id of another cluster of this name, and keepsHome is set if the home remembers such a one.
	spared    string
	keepsHome bool
}

func (r *reset) decide() {
	s, listed := r.session, rolesIn(r.session.desired)
	r.plan = newPlan(s.target.Name)
	for _, host := range s.sortedHosts() {
		switch {
		case host.Err != nil:
			finding := checker.ConnectionFinding(host)
			r.plan.warn("%s will not be cleaned: %s", host.IP, finding.Problem)
			r.notCleaned = append(r.notCleaned, fmt.Errorf("%s was not cleaned: %s; %s", host.IP, finding.Problem, finding.Remedy))
		case host.Stage() == "" && len(host.SealosClusters()) > 0:
			r.plan.refuse(checker.SealosFinding(host))
		case host.Stage() == "":
			r.workers = append(r.workers, host) // only what a killed run may have left before its claim
		case host.BelongsTo(r.spared), !s.resets(host, listed[host.IP] != ""):
			r.plan.warn("%s belongs to another cluster, and is left alone", host.IP)
		default:
			host.Role = clusterfile.Role(host.Facts.Record.Role)
			r.plan.change(ActionReset, host, "")
			if host.Role == clusterfile.Master {
				r.masters = append(r.masters, host)
			} else {
				r.workers = append(r.workers, host)
			}
		}
	}
	r.plan.NeedsConfirmation = len(r.plan.Changes) > 0
}

// resets goes by the cluster's id where that is known. With the masters gone, a Clusterfile's word is taken.
func (s *session) resets(host *checker.Host, listed bool) bool {
	record := host.Facts.Record
	if s.record != nil {
		return record.ClusterID == s.record.ID || (listed && record.Unused() && host.Facts.Cluster == nil)
	}
	return listed || record.ClusterID == s.rememberedID
}

// pipeline takes the masters last, as their record is how another run finds the workers.
func (r *reset) pipeline() pipeline {
	undo := func(ctx context.Context, t *task) error { return bootstrap.Undo(ctx, t.host) }
	var (
		announce = once("preprocess", r.announce).when(r.session.record != nil)
		workers  = perHost("undo-bootstrap", r.workers, undo).afterAll(announce)
		masters  = perHost("undo-bootstrap", r.masters, undo).afterAll(workers)
	)
	return pipeline{announce, workers, masters}
}

// announce keeps an apply from taking a half-destroyed cluster for a damaged one.
func (r *reset) announce(ctx context.Context, _ *task) error {
	s := r.session
	if s.remembered == nil && !r.keepsHome {
		remembered := *s.recorded
		remembered.Hosts = nil
		for _, host := range s.recall(s.recorded.Hosts...) {
			remembered.Hosts = append(remembered.Hosts, host.Host)
		}
		if err := s.home.Remember(s.record.ID, &remembered); err != nil {
			return err
		}
	}
	s.record.Phase = state.Resetting
	return s.storeRecord(ctx, s.holders())
}
