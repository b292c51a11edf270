package processor

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/shelf"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/postgres"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// keepDropped deals with the documents that the file has dropped, where data may not be lost.
// One that describes nothing in the cluster is forgotten. Storage that works is still kept
// in step, or hosts that join later could not mount its volumes.
func (s *session) keepDropped(ctx context.Context, w *work) error {
	if s.AllowDataLoss || len(s.dropped.addons()) == 0 {
		return nil
	}
	site, err := s.plannedSite(ctx, w)
	if err != nil {
		return err
	}
	stays := func(provider storage.Provider, what string) bool {
		answer, err := provider.Remove(ctx, site)
		if err == nil && len(answer.Actions)+len(answer.Losses)+len(answer.Obstacles) == 0 {
			return false
		}
		w.plan.warn("the file has no %s, so the cluster keeps it; --allow-data-loss would remove it", what)
		return true
	}
	s.dropped.databases = slices.DeleteFunc(s.dropped.databases, func(database clusterfile.Postgres) bool {
		return !stays(postgres.New([]clusterfile.Postgres{database}), fmt.Sprintf("Postgres %s/%s", database.Namespace, database.Name))
	})
	spec := s.dropped.storage
	if spec == nil {
		return nil
	}
	switch known := storageProviders[spec.Provider]; {
	case !stays(known.open(spec), fmt.Sprintf("%s storage", spec.Provider)):
		s.dropped.storage = nil
	case !s.pending(known.addon):
		desired := *s.desired
		desired.Storage, s.dropped.storage, s.desired = spec, nil, &desired
	}
	return nil
}

// removal is one part of taking away what the file has dropped.
type removal struct {
	name string
	ask  question
}

// removals has the databases go before the storage that they use.
func (s *situation) removals() (removals []removal) {
	if len(s.dropped.databases) > 0 {
		databases := postgres.New(s.dropped.databases)
		removals = append(removals, removal{databases.Name(), databases.Remove})
		if len(s.desired.Databases) == 0 {
			removals = append(removals, removal{databases.Name(), func(ctx context.Context, site *storage.Site) (storage.Plan, error) {
				return postgres.Uninstall(ctx, site, s.dropped.databases...)
			}})
		}
	}
	if spec := s.dropped.storage; spec != nil {
		provider := storageProviders[spec.Provider].open(spec)
		removals = append(removals, removal{provider.Name(), provider.Remove})
	}
	return removals
}

func (p storagePlanner) planRemovals(ctx context.Context) {
	plan := p.work.plan
	for i, removal := range p.removals() {
		answer, err := removal.ask(ctx, p.site)
		if err != nil {
			plan.refuse(checker.Finding{Check: "storage", Problem: err.Error(), Remedy: "mend that, or put the document back"})
		}
		for _, obstacle := range answer.Obstacles {
			if i == 0 {
				plan.refuse(checker.Finding(obstacle))
			} else {
				plan.warn("%s will stay, unless this is only because of the databases that go first: %v", removal.name, obstacle)
			}
		}
		p.weigh(answer.Losses)
		plan.Changes = append(plan.Changes, p.changes(ctx, ActionRemoveStorage, removal.name, answer)...)
		plan.NeedsConfirmation, p.work.syncsStorage = plan.NeedsConfirmation || len(answer.Actions) > 0, true
	}
}

// remove forgets the dropped documents only when all that they describe has gone.
func (r storageRun) remove(ctx context.Context, site *storage.Site, bundles *shelf.Shelf) error {
	for _, removal := range r.removals() {
		if err := r.askAndDo(ctx, site, removal.name, removal.ask); err != nil {
			return fmt.Errorf("%s: %w", removal.name, err)
		}
	}
	for _, name := range r.dropped.addons() {
		if name == addon.CloudNativePG {
			// The operator stays for any other database, and needs its images.
			switch stays, err := postgres.Installed(ctx, site); {
			case err != nil:
				return err
			case stays || len(r.desired.Databases) > 0:
				continue
			}
		}
		if err := bundles.Drop(ctx, name); err != nil {
			return err
		}
	}
	r.dropped = documents{}
	return nil
}
