package processor

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/internal/shelf"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/bootstrap"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// pinImages puts into a record what the plan has resolved.
func (s *situation) pinImages(record *state.Record) {
	record.SealosImages, record.Base, record.Registry = s.images, s.base, s.registry
}

// plannedSetup is the setup as it will be once the plan's images are in the record.
func (s *session) plannedSetup() bootstrap.Setup {
	setup := s.setup()
	setup.Record = &state.Record{Name: s.desired.Name}
	s.pinImages(setup.Record)
	return setup
}

func (s *session) imageShelf(sources []*checker.Host, progress func(done, total int64)) shelf.Shelf {
	return shelf.Shelf{Store: s.payload.store, Sources: sources, Progress: progress}
}

// supplyingSetup sends a task's host what it lacks, from the store or else from these masters.
func (s *session) supplyingSetup(masters []netip.Addr, t *task) bootstrap.Setup {
	setup, sources := s.setup(), s.connected(masters)
	setup.OpenLayer, setup.Hold = s.openLayer(sources), s.imageShelf(sources, t.progress).Hold
	return setup
}

// imagesOn is the step that runs the sealos images on these nodes.
func (r stageRun) imagesOn(hosts []*checker.Host) *step {
	return perHost("run-images", hosts, func(ctx context.Context, t *task) error {
		return r.supplyingSetup(r.before, t).RunImages(ctx, t.host, t.progress)
	}).when(len(r.images) > 0)
}

// applications is the step that runs those that are due, in order. Each is recorded as it ends.
func (r stageRun) applications(due []application) *step {
	return once("run-images", func(ctx context.Context, _ *task) error {
		for _, application := range due {
			master := r.hosts[application.On]
			if _, err := r.serving(ctx, []netip.Addr{master.IP}); err != nil {
				return err
			}
			r.note("running %s on %s", application.Name, master.IP)
			if err := r.setup().RunApplication(ctx, master, *r.images.Find(application.Name, master.Facts.Arch), application.Key()); err != nil {
				return err
			}
			isEarlierRun := func(run sealos.Run) bool { return run.Name == application.Name }
			r.record.Applications = append(slices.DeleteFunc(slices.Clone(r.record.Applications), isEarlierRun), application.Run)
			if err := r.storeRecord(ctx, r.connected(r.after)); err != nil {
				return err
			}
		}
		return nil
	}).when(len(due) > 0)
}

// fileCache holds the text files of each sealos image that a call has needed.
type fileCache struct {
	mutex    sync.Mutex
	byDigest map[string]sealos.Files
}

func (s *session) readFiles(ctx context.Context, of sealos.Image) (files sealos.Files, err error) {
	cache := &s.payload.files
	cache.mutex.Lock()
	defer cache.mutex.Unlock()
	files, cached := cache.byDigest[of.Content.Digest]
	if cached {
		return files, nil
	}
	if files, err = s.imageShelf(s.payload.holders, nil).Files(ctx, of); err == nil {
		cache.byDigest[of.Content.Digest] = files
	}
	return files, err
}
