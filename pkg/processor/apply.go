package processor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// maxRounds allows for finishing a create or a repair before the plan that was asked for.
const maxRounds = 3

// Preview returns the plan that Apply would carry out, and changes nothing.
// A plan with refusals is not an error here: see Plan.Err.
func Preview(ctx context.Context, cluster *clusterfile.Cluster, options Options) (*Plan, error) {
	return converge(ctx, "plan", toRead, Target{Cluster: cluster}, options, desireFile)
}

// Apply brings the hosts to the state that cluster describes, and reads the result back.
// It returns the plan, if it got as far as making one.
func Apply(ctx context.Context, cluster *clusterfile.Cluster, options Options) (*Plan, error) {
	return converge(ctx, "apply", toChange, Target{Cluster: cluster}, options, desireFile)
}

// desire finds the cluster, sets s.desired and observes.
type desire func(context.Context, *session) error

func desireFile(ctx context.Context, s *session) error {
	if err := s.openPayload(ctx, s.target.Cluster); err != nil {
		return err
	}
	if err := s.findRecord(ctx); err != nil {
		return err
	}
	s.desired = s.withRecordedDocuments(s.target.Cluster)
	s.dropped = documentsOf(s.recorded).without(documentsOf(s.desired))
	if err := s.useSettings(s.desired); err != nil {
		return err
	}
	return s.observe(ctx)
}

func converge(ctx context.Context, verb string, intent intent, target Target, options Options, desire desire) (*Plan, error) {
	for round := range maxRounds {
		w := &work{}
		err := inSession(ctx, verb, intent, target, options, func(ctx context.Context, s *session) error {
			err := s.check(ctx, func(ctx context.Context) (err error) {
				w, err = s.makePlan(ctx, desire)
				return err
			})
			if err != nil || intent == toRead {
				return err
			}
			return s.carryOut(ctx, w)
		})
		if round > 0 && (errors.Is(err, ErrRefused) || errors.Is(err, ErrBadInput)) {
			// Those two classes promise that nothing was changed.
			err = fmt.Errorf("the first part of the plan was carried out, but not the rest: %s", strings.Replace(err.Error(), unchanged, "", 1))
		}
		if err != nil || intent == toRead || !w.partial {
			return w.plan, err
		}
	}
	return nil, errors.New("the cluster is still down after its masters were repaired: see `slipway status`")
}

func (s *session) makePlan(ctx context.Context, desire desire) (*work, error) {
	if err := desire(ctx, s); err != nil {
		return &work{}, err
	}
	plan := s.planChanges
	if s.Adopt && s.builtBySealos() {
		plan = s.planAdoption
	}
	w, err := plan(ctx)
	if err != nil {
		return &work{}, err
	}
	if len(w.plan.Refusals) == 0 {
		for _, pipeline := range s.pipelines(w) {
			w.plan.Steps = append(w.plan.Steps, pipeline.names()...)
		}
		w.plan.Steps = slices.Compact(w.plan.Steps)
	}
	return w, nil
}

func (s *session) planChanges(ctx context.Context) (*work, error) {
	if s.record != nil {
		s.payload.holders = s.masters()
	}
	// Preflight refuses a cluster that sealos built, whether or not its images can be had.
	if !s.builtBySealos() {
		if err := s.resolveImages(ctx); err != nil {
			return nil, err
		}
		if err := s.readFoundation(ctx); err != nil {
			return nil, err
		}
	}
	w := s.decide()
	if !s.ReplaceAllHosts {
		s.checkSameCluster(w.plan)
	}
	if s.Adopt && s.record == nil && len(w.plan.Refusals) == 0 {
		refuseAdoption(w.plan, netip.Addr{}, "to create a cluster, leave out --adopt", "sealos has built none on these masters")
	}
	for _, addTo := range []func(context.Context, *work) error{s.checkPayload, s.planImages, s.planStorage, s.addWorkloads} {
		if err := addTo(ctx, w); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (s *session) pipelines(w *work) []pipeline {
	if w.adoption != nil {
		return []pipeline{adopter{s, w}.pipeline()}
	}
	if w.founders != nil {
		return []pipeline{CreateProcessor{stageRun{s, w.stages[0]}, w}.pipeline()}
	}
	return ScaleProcessor{s, w}.pipelines()
}

func (s *session) carryOut(ctx context.Context, w *work) error {
	if err := s.approve(w.plan); err != nil {
		return err
	}
	for _, pipeline := range s.pipelines(w) {
		if err := pipeline.run(ctx, s.emit); err != nil {
			return errors.Join(s.storageFailure, err)
		}
	}
	for _, leaving := range w.departures() {
		if leaving.notCleaned != "" {
			s.note("%s was removed from the cluster but not cleaned: %s", leaving.IP, leaving.notCleaned)
		}
	}
	if w.partial || len(w.plan.Changes) == 0 {
		return s.storageFailure
	}
	s.note("the kubeconfig is %s", s.home.KubeconfigPath(s.record.Name))
	if s.only != nil {
		s.note("your Clusterfile is now out of date: make the same change to spec.hosts, or print a new one with `slipway clusterfile -c %s`", s.record.Name)
	}
	if s.installation.Images != nil {
		s.note("if you keep a Clusterfile, make the same change there, or print a new one with `slipway clusterfile -c %s`", s.record.Name)
	}
	if s.storageFailure != nil && len(w.stages) > 0 {
		s.note("the changes to the hosts are done and verified; only storage is not, which `slipway apply` tries again")
	}
	return s.storageFailure
}
