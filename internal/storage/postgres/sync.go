package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const (
	waitsAtOnce = 8
	// mostUpdates are the anti-affinity, then the instances, and one to spare.
	mostUpdates = 3
)

// job is one database's part of a Sync.
type job struct {
	spec    clusterfile.Postgres
	awaited bool
	failure error
}

// Sync writes all the databases, and then waits for all. Only that last action fails, with each one's failure.
func (p provider) Sync(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	// Until the leaving nodes have gone, the operator may put a new instance on one, or delete the copy
	// that stays, and a database with a dead one never gets healthy. Another Sync follows their removal.
	if len(site.Leaving()) > 0 && !site.Planned {
		return plan, nil
	}
	var busy []*job
	var names []string
	ledger := ledger{}
	for _, spec := range p.databases {
		db, err := find(ctx, site, spec.Namespace, spec.Name)
		if err != nil {
			return plan, err
		}
		own, awaited, err := p.syncOne(ctx, site, spec, db, ledger)
		if err != nil {
			return plan, err
		}
		work := &job{spec: spec, awaited: awaited}
		for i, action := range own.Actions {
			own.Actions[i].Do = work.postponing(site, action)
		}
		plan.Add(own)
		if awaited || len(own.Actions) > 0 {
			name := title(spec.Namespace, spec.Name)
			if db != nil && db.canSpread() {
				name += fmt.Sprintf(" (moving instance %s to a node of its own)", db.crowding()[0].name)
			}
			busy, names = append(busy, work), append(names, name)
		}
	}
	if len(busy) > 0 {
		plan.Act(func(ctx context.Context) error { return finish(ctx, site, busy) }, "wait for %s", strings.Join(names, ", "))
	}
	return plan, nil
}

// postponing keeps an action's failure for finish.
func (j *job) postponing(site *storage.Site, action storage.Action) func(context.Context) error {
	return func(ctx context.Context) error {
		if j.failure == nil {
			if err := action.Do(ctx); err != nil {
				j.failure = fmt.Errorf("%s: %w", action.Detail, err)
				site.Note("%v", j.failure)
			}
		}
		return context.Cause(ctx)
	}
}

func finish(ctx context.Context, site *storage.Site, busy []*job) error {
	failures := make([]error, len(busy))
	var group errgroup.Group
	group.SetLimit(waitsAtOnce)
	for i, work := range busy {
		group.Go(func() error {
			if failures[i] = work.failure; work.failure == nil && work.awaited {
				failures[i] = settle(ctx, site, work.spec)
			}
			return nil
		})
	}
	return errors.Join(group.Wait(), errors.Join(failures...))
}

// settle waits for a database to be healthy, and makes the changes that had to wait for that.
func settle(ctx context.Context, site *storage.Site, spec clusterfile.Postgres) error {
	for updates := 0; ; {
		var settled *database
		err := await(ctx, site, spec.Namespace, spec.Name, func(ctx context.Context, db *database) (int, error) {
			settled = db
			if db.needsFreshStart() {
				return db.Spec.Instances, cmp.Or(db.clearFalseStart(ctx), db.unfinished(ctx))
			}
			if orphans := db.where(func(one instance) bool { return one.gone && one.name != db.Status.CurrentPrimary }); len(orphans) > 0 {
				return db.Spec.Instances, cmp.Or(db.discard(ctx, orphans[0]), db.unfinished(ctx))
			}
			done := db.count(func(one instance) bool { return one.ready() && one.runs(db.cluster) })
			return max(0, db.Spec.Instances-done), db.healthy(ctx)
		})
		switch {
		case err != nil:
		case len(settled.edits(spec)) > 0 && updates == mostUpdates:
			err = fmt.Errorf("something keeps changing %s of %s back", settled.edits(spec)[0].path, settled)
		case len(settled.edits(spec)) > 0:
			updates++
			err = settled.update(ctx, spec)
		case settled.canSpread():
			err = settled.spread(ctx)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}
