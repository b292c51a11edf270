// Package shelf keeps a cluster's add-on bundles on its masters, which serve their container images.
package shelf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// Shelf is the bundles of one cluster. Stock and Drop must not overlap with any other call.
type Shelf struct {
	Store *image.Store
	// Record may be nil for Choose, Read and Check.
	Record *state.Record
	// Masters are connected and claimed, and are given bundles.
	Masters []*checker.Host
	// Sources are connected masters from which a blob may be read when the store lacks it.
	Sources []*checker.Host
	// Arches are those of the cluster's hosts.
	Arches     []string
	SaveRecord func(context.Context) error
	// Progress, if set, is told the bytes of one call, one report at a time. A build has no total.
	Progress func(done, total int64)
}

// Choose gives the version asked for, or else the one that the cluster has, or else the default.
func (s Shelf) Choose(name addon.Name, version string) addon.Ref {
	if version != "" {
		return addon.Ref{Name: name, Version: version}
	}
	if i := slices.IndexFunc(s.pinned(), of(name)); i >= 0 {
		return refOf(s.pinned()[i])
	}
	return addon.Ref{Name: name, Version: addon.DefaultVersions[name]}
}

// Stock has the Masters hold a bundle for each architecture, and only then pins these in the record.
func (s Shelf) Stock(ctx context.Context, ref addon.Ref) (*addon.Content, error) {
	bundles, err := s.gather(ctx, ref)
	if err != nil {
		return nil, err
	}
	if err := s.give(ctx, s.Masters, bundles); err != nil {
		return nil, err
	}
	if err := s.pin(ctx, ref.Name, bundles); err != nil {
		return nil, err
	}
	return s.content(ctx, bundles[0])
}

// Lacking lists the recorded add-ons that a master does not hold whole, by its facts.
func (s Shelf) Lacking(master *checker.Host) []addon.Ref {
	return s.pinnedWhere(func(bundle image.Bundle) bool { return !holds(master, bundle) })
}

// Incomplete lists the recorded add-ons that have no bundle for one of the Arches, and so need Stock again.
func (s Shelf) Incomplete() []addon.Ref {
	return s.pinnedWhere(func(bundle image.Bundle) bool {
		return slices.ContainsFunc(s.Arches, func(arch string) bool { return s.recorded(refOf(bundle), arch) == nil })
	})
}

// Restock gives a claimed master what it is Lacking, and may run for several at once. If nothing has
// some bundle's blobs, the master still gets the others, and the error matches image.ErrNotFound.
func (s Shelf) Restock(ctx context.Context, master *checker.Host) error {
	var bundles []image.Bundle
	var lost []error
	for _, bundle := range s.pinned() {
		if holds(master, bundle) {
			continue
		}
		switch err := s.supplies(ctx, bundle.Blobs(), master); {
		case err == nil:
			bundles = append(bundles, bundle)
		case errors.Is(err, image.ErrNotFound):
			lost = append(lost, fmt.Errorf("%s for %s: %w", refOf(bundle), bundle.Arch, err))
		default:
			return err
		}
	}
	if err := s.give(ctx, []*checker.Host{master}, bundles); err != nil {
		return err
	}
	return errors.Join(lost...)
}

// Drop takes every version of an add-on off the Masters. The record goes last, as it tells the next run that there is more to do.
func (s Shelf) Drop(ctx context.Context, name addon.Name) error {
	err := onEach(s.Masters, func(master *checker.Host) error {
		agent := remote.Agent{Conn: master.Conn}
		if err := agent.Release(ctx, setName(name)); err != nil {
			return err
		}
		// Only the master knows which of its sets were earlier versions.
		record, err := agent.Inspect(ctx)
		if err == nil {
			master.Facts.Record.ImageSets = record.ImageSets
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.pin(ctx, name, nil)
}

// pin leaves the record as it was if it cannot be saved, so that another call saves it.
func (s Shelf) pin(ctx context.Context, name addon.Name, bundles []image.Bundle) error {
	before := s.Record.Bundles
	after := append(slices.DeleteFunc(slices.Clone(before), of(name)), bundles...)
	slices.SortFunc(after, func(a, b image.Bundle) int { return strings.Compare(a.Name+" "+a.Arch, b.Name+" "+b.Arch) })
	if slices.EqualFunc(before, after, func(a, b image.Bundle) bool { return a.Digest == b.Digest }) {
		return nil
	}
	s.Record.Bundles = after
	err := s.SaveRecord(ctx)
	if err != nil {
		s.Record.Bundles = before
	}
	return err
}

func (s Shelf) pinned() []image.Bundle {
	if s.Record == nil {
		return nil
	}
	return s.Record.Bundles
}

func (s Shelf) pinnedWhere(matches func(image.Bundle) bool) (refs []addon.Ref) {
	for _, bundle := range s.pinned() {
		if matches(bundle) && !slices.Contains(refs, refOf(bundle)) {
			refs = append(refs, refOf(bundle))
		}
	}
	return refs
}

func of(name addon.Name) func(image.Bundle) bool {
	return func(bundle image.Bundle) bool { return bundle.Name == string(name) }
}

func refOf(bundle image.Bundle) addon.Ref {
	return addon.Ref{Name: addon.Name(bundle.Name), Version: bundle.Version}
}
