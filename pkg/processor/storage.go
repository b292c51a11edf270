package processor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/storage"
)

// maxSyncs allows for actions that become known only once others have been done.
const maxSyncs = 4

// storageRun is the storage step, at a point where the cluster has these masters.
type storageRun struct {
	*session
	work    *work
	masters []netip.Addr
	// leaving have yet to go.
	leaving []departure
}

// step fails without stopping the pipeline: the hosts' changes are finished and recorded whatever an add-on does.
func (r storageRun) step() *step {
	return once("storage", r.run).when(r.work.syncsStorage).failingInto(&r.storageFailure)
}

func (r storageRun) run(ctx context.Context, t *task) error {
	site, err := r.liveSite(ctx, r.masters, r.leaving, t)
	if err != nil {
		return err
	}
	bundles := r.shelf(r.masters)
	var failures []error
	if len(r.leaving) == 0 && r.AllowDataLoss {
		failures = append(failures, r.remove(ctx, site, bundles))
	}
	for _, ref := range incomplete(bundles) {
		_, err := site.Bundles.Stock(ctx, ref)
		failures = append(failures, err)
	}
	for _, part := range r.work.parts {
		err := r.fulfil(ctx, site, part)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", part.Name(), err))
		}
		if len(r.leaving) == 0 && ctx.Err() == nil && r.setPending(part.addon, err != nil) {
			failures = append(failures, bundles.SaveRecord(ctx))
		}
	}
	return errors.Join(failures...)
}

// fulfil goes on when a host cannot be prepared, as the others can still be brought in step.
func (r storageRun) fulfil(ctx context.Context, site *storage.Site, part part) error {
	_, unprepared := onEveryHost(ctx, site, part, func(answer storage.Plan) error { return r.do(ctx, part.Name(), answer) })
	if err := r.askAndDo(ctx, site, part.Name(), part.Install); err != nil {
		return errors.Join(unprepared, err)
	}
	for round := 0; ; round++ {
		answer, err := part.Sync(ctx, site)
		if err == nil && round == maxSyncs && len(answer.Actions) > 0 {
			err = fmt.Errorf("something keeps undoing this: %s", answer.Actions[0].Detail)
		}
		if err == nil {
			err = r.do(ctx, part.Name(), answer)
		}
		if err != nil || len(answer.Actions) == 0 {
			return errors.Join(unprepared, err)
		}
	}
}

func (s *session) askAndDo(ctx context.Context, site *storage.Site, provider string, ask question) error {
	answer, err := ask(ctx, site)
	if err != nil {
		return err
	}
	return s.do(ctx, provider, answer)
}

// do holds an answer to the same rules as the plan, since the cluster may have changed in between.
func (s *session) do(ctx context.Context, provider string, answer storage.Plan) error {
	var objections []error
	for _, obstacle := range answer.Obstacles {
		objections = append(objections, errors.New(obstacle.String()))
	}
	for _, loss := range answer.Losses {
		if !s.AllowDataLoss {
			objections = append(objections, fmt.Errorf("%v; %s, or accept the loss with --allow-data-loss", loss, loss.Remedy))
		}
	}
	if len(objections) > 0 {
		return errors.Join(objections...)
	}
	for _, action := range answer.Actions {
		if action.Host.IsValid() {
			s.note("%s on %s: %s", provider, action.Host, action.Detail)
		} else {
			s.note("%s: %s", provider, action.Detail)
		}
		if err := action.Do(ctx); err != nil {
			return fmt.Errorf("%s: %w", action.Detail, err)
		}
	}
	return nil
}
