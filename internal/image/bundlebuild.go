package image

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// BundleRegistryVariable names a registry that holds the add-ons' container images, each below its full name.
const BundleRegistryVariable = "SLIPWAY_ADDON_REGISTRY"

// BundleOptions says which bundle to build and from what.
type BundleOptions struct {
	Name, Version, Arch string
	// From is a directory whose images/*.tar are the container images. When it is empty, they are pulled.
	From string
	// Gather reads or downloads the files.
	Gather   func(context.Context) (BundleInputs, error)
	Progress func(name string, done, total int64)
}

// BundleInputs is the files of a bundle, and what they say of its container images.
type BundleInputs struct {
	Files map[string][]byte
	// Images are the full names to pull.
	Images []string
	// Check is given the full names that From holds, and may refuse them.
	Check func(held []string) error
}

type bundleBuild struct {
	workshop
	options BundleOptions
	files   map[string][]byte
	// claimed holds each layer that some image has undertaken to stage.
	claimed sync.Map
}

// BuildBundle builds a bundle and stores it, in place of any earlier one of that version and architecture.
// A failed build leaves the store as it was.
func (s *Store) BuildBundle(ctx context.Context, options BundleOptions) (*Bundle, error) {
	return runBuild(ctx, s, "build "+options.Name+" "+options.Version, options.Arch, options.Progress, func(shop workshop) (*Bundle, error) {
		in, err := options.Gather(ctx)
		if err != nil {
			return nil, err
		}
		b := &bundleBuild{workshop: shop, options: options, files: in.Files}
		if options.From != "" {
			return b.fromDirectory(ctx, in.Check)
		}
		return b.fromRegistries(ctx, in.Images)
	})
}

func (b *bundleBuild) fromRegistries(ctx context.Context, names []string) (*Bundle, error) {
	mirror := Sources{Registry: fromEnv(BundleRegistryVariable, "")}
	if _, err := mirror.reference("pause:latest"); mirror.Registry != "" && err != nil {
		return nil, fmt.Errorf("%s must have the form [http://]HOST[:PORT][/PATH]", BundleRegistryVariable)
	}
	return b.assemble(ctx, names, "", func(ctx context.Context, name string) (namedImage, error) {
		source, path := mirror, name
		if mirror.Registry == "" {
			source.Registry, path, _ = strings.Cut(name, "/")
		}
		image, err := source.pull(ctx, path, b.arch, mirror.Registry != "")
		return namedImage{name: name, image: image}, err
	})
}

func (b *bundleBuild) fromDirectory(ctx context.Context, check func([]string) error) (*Bundle, error) {
	dir := &directory{path: b.options.From}
	archives, err := dir.archives()
	if err != nil {
		return nil, err
	}
	fingerprint, err := dir.fingerprint(ctx, fmt.Sprintf("%x", b.files), archives)
	if err != nil {
		return nil, err
	}
	if digest, ok := b.alreadyBuilt(bundleReference(b.options.Name, b.options.Version), fingerprint); ok {
		bundle, err := b.area.store.readBundle(digest)
		if err != nil {
			return nil, err
		}
		return bundle, check(bundle.ImageNames())
	}

	held := map[string]namedImage{}
	for _, archive := range archives {
		file := filepath.Join(dir.path, archive)
		images, err := b.readArchive(ctx, file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		for _, found := range images {
			if _, twice := held[found.name]; twice {
				return nil, fmt.Errorf("%s: there is another %s already", file, found.name)
			}
			held[found.name] = found
		}
	}
	names := slices.Sorted(maps.Keys(held))
	if err := check(names); err != nil {
		return nil, err
	}
	return b.assemble(ctx, names, fingerprint, func(_ context.Context, name string) (namedImage, error) { return held[name], nil })
}

func (b *bundleBuild) assemble(ctx context.Context, names []string, fingerprint string, load func(context.Context, string) (namedImage, error)) (*Bundle, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	bundle := &Bundle{Name: b.options.Name, Version: b.options.Version, Arch: b.arch, Images: make([]BundleImage, len(names))}
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		file, err := b.area.writeBytes(b.files[name])
		if err != nil {
			return nil, err
		}
		bundle.Files = append(bundle.Files, BundleFile{name, blobOf(file)})
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelJobs)
	for i, name := range names {
		group.Go(func() error {
			found, err := load(ctx, name)
			if err == nil {
				bundle.Images[i], err = b.stageImage(ctx, found)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	digest, err := b.publish(bundle, fingerprint)
	bundle.Digest = digest
	return bundle, err
}
