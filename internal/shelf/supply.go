package shelf

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

var errNoArch = errors.New("no host's architecture is known")

// Check says, without changing anything, whether Stock would have to build a bundle. It fails if Stock could not.
func (s Shelf) Check(ctx context.Context, ref addon.Ref) (needsBuild bool, err error) {
	for _, arch := range s.arches() {
		if _, err := s.find(ctx, ref, arch, (*image.Bundle).Blobs); err == nil {
			continue
		} else if !errors.Is(err, image.ErrNotFound) {
			return false, err
		}
		if err := addon.Probe(ctx, ref); err != nil {
			return true, unavailable(ref, arch, err)
		}
		return true, nil
	}
	return false, nil
}

// Read returns a bundle's content without changing the cluster. It builds the bundle if nothing has its files.
func (s Shelf) Read(ctx context.Context, ref addon.Ref) (*addon.Content, error) {
	if len(s.Arches) == 0 {
		return nil, errNoArch
	}
	for _, arch := range s.arches() {
		if bundle, err := s.find(ctx, ref, arch, files); err == nil {
			return s.content(ctx, *bundle)
		} else if !errors.Is(err, image.ErrNotFound) {
			return nil, err
		}
	}
	bundle, err := s.build(ctx, ref, s.arches()[0])
	if err != nil {
		return nil, err
	}
	return s.content(ctx, *bundle)
}

// gather gets a bundle for each of the Arches. It keeps those recorded for others, as their hosts may only be down.
func (s Shelf) gather(ctx context.Context, ref addon.Ref) (bundles []image.Bundle, err error) {
	arches := s.arches()
	if len(arches) == 0 {
		return nil, errNoArch
	}
	for _, bundle := range s.pinned() {
		if refOf(bundle) == ref && !slices.Contains(arches, bundle.Arch) {
			arches = append(arches, bundle.Arch)
		}
	}
	for _, arch := range arches {
		bundle, err := s.find(ctx, ref, arch, (*image.Bundle).Blobs)
		if errors.Is(err, image.ErrNotFound) {
			if !slices.Contains(s.Arches, arch) {
				continue
			}
			bundle, err = s.build(ctx, ref, arch)
		}
		if err != nil {
			return nil, err
		}
		bundles = append(bundles, *bundle)
	}
	return bundles, nil
}

func (s Shelf) arches() []string { return slices.Compact(slices.Sorted(slices.Values(s.Arches))) }

// find prefers the recorded build to the store's, as long as the part of it that is needed can be had.
func (s Shelf) find(ctx context.Context, ref addon.Ref, arch string, needed func(*image.Bundle) []image.Blob) (*image.Bundle, error) {
	if bundle := s.recorded(ref, arch); bundle != nil {
		if slices.ContainsFunc(s.Sources, func(source *checker.Host) bool { return holds(source, *bundle) }) {
			return bundle, nil
		}
		if err := s.supplies(ctx, needed(bundle)); !errors.Is(err, image.ErrNotFound) {
			return bundle, err
		}
	}
	return s.Store.Bundle(string(ref.Name), ref.Version, arch)
}

func files(bundle *image.Bundle) (blobs []image.Blob) {
	for _, file := range bundle.Files {
		blobs = append(blobs, file.Blob)
	}
	return blobs
}

func (s Shelf) recorded(ref addon.Ref, arch string) *image.Bundle {
	for _, bundle := range s.pinned() {
		if refOf(bundle) == ref && bundle.Arch == arch {
			return &bundle
		}
	}
	return nil
}

func (s Shelf) build(ctx context.Context, ref addon.Ref, arch string) (*image.Bundle, error) {
	meter, seen := meter{report: s.Progress}, map[string]int64{}
	bundle, err := addon.Build(ctx, s.Store, addon.BuildOptions{Ref: ref, Arch: arch, Progress: func(name string, done, _ int64) {
		meter.add(done - seen[name])
		seen[name] = done
	}})
	if err != nil {
		return nil, unavailable(ref, arch, err)
	}
	return bundle, nil
}

func unavailable(ref addon.Ref, arch string, cause error) error {
	return fmt.Errorf("%s for %s is neither on a master nor in the store, and cannot be built: %w\nCorrect the version, or build it with `slipway image addon %s %s --arch %s` from a mirror or a directory",
		ref, arch, cause, ref.Name, ref.Version, arch)
}

func (s Shelf) content(ctx context.Context, bundle image.Bundle) (*addon.Content, error) {
	content := &addon.Content{Files: map[string][]byte{}, Images: bundle.ImageNames()}
	for _, file := range bundle.Files {
		data, err := s.readBlob(ctx, file.Blob)
		if err != nil {
			return nil, fmt.Errorf("%s of %s: %w", file.Name, refOf(bundle), err)
		}
		content.Files[file.Name] = data
	}
	return content, nil
}
