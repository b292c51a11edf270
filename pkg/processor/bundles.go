package processor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/shelf"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// shelf gives bundles to these masters, and reads from them what the store lacks.
func (s *session) shelf(masters []netip.Addr) *shelf.Shelf {
	bundles := &shelf.Shelf{Store: s.payload.store, Record: s.record}
	for _, host := range s.sortedHosts() {
		if host.Facts != nil && !slices.Contains(bundles.Arches, host.Facts.Arch) {
			bundles.Arches = append(bundles.Arches, host.Facts.Arch)
		}
	}
	if s.record == nil {
		return bundles
	}
	for _, arch := range []string{"amd64", "arm64"} {
		if hasHad := s.record.Image(arch) != nil || s.images.Rootfs(arch) != nil; hasHad && !slices.Contains(bundles.Arches, arch) {
			bundles.Arches = append(bundles.Arches, arch)
		}
	}
	bundles.Masters = slices.DeleteFunc(s.connected(masters), func(master *checker.Host) bool { return !master.BelongsTo(s.record.ID) })
	bundles.Sources = bundles.Masters
	bundles.SaveRecord = func(ctx context.Context) error { return s.storeRecord(ctx, bundles.Masters) }
	return bundles
}

// incomplete are the recorded bundles that a master lacks, or that lack an architecture.
func incomplete(bundles *shelf.Shelf) (refs []addon.Ref) {
	for _, master := range bundles.Masters {
		refs = append(refs, bundles.Lacking(master)...)
	}
	refs = append(refs, bundles.Incomplete()...)
	slices.SortFunc(refs, func(a, b addon.Ref) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(refs)
}

func (p storagePlanner) planRestocking() {
	if p.record == nil {
		return
	}
	joining := setOf(addressesOf(p.work.joiners()))
	bundles := p.shelf(slices.DeleteFunc(slices.Clone(p.work.masters), func(ip netip.Addr) bool { return joining[ip] }))
	for _, ref := range incomplete(bundles) {
		p.work.plan.Changes = append(p.work.plan.Changes, Change{Action: ActionStorage, Detail: fmt.Sprintf("give the masters what they lack of the %s bundle", ref)})
		p.work.syncsStorage = true
	}
}

// restock comes before a master joins and before another leaves, so that the bundles outlive the masters that have them now.
func (r stageRun) restock(ctx context.Context, master *checker.Host, t *task) error {
	if err := r.supplyingSetup(r.before, t).Stock(ctx, master); err != nil {
		return err
	}
	bundles := r.shelf(r.before)
	bundles.Progress = t.progress
	err := bundles.Restock(ctx, master)
	if errors.Is(err, image.ErrNotFound) {
		r.note("%s goes without some of the add-ons' images: %v", master.IP, err)
		return nil
	}
	return err
}
