package addon

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/image"
)

// BuildOptions says which bundle to build and from what.
type BuildOptions struct {
	Ref  Ref
	Arch string
	// From is a directory of the files and images/*.tar. When it is empty, they come from upstream or the environment's mirrors.
	From string
	// Progress is as in image.BuildOptions, with a name for each container image.
	Progress func(name string, done, total int64)
}

// Build builds a bundle and stores it. A failed build leaves the store as it was.
func Build(ctx context.Context, store *image.Store, options BuildOptions) (*image.Bundle, error) {
	ref := options.Ref
	if err := ref.validate(); err != nil {
		return nil, err
	}
	return store.BuildBundle(ctx, image.BundleOptions{
		Name: string(ref.Name), Version: ref.Version, Arch: options.Arch, From: options.From, Progress: options.Progress,
		Gather: func(ctx context.Context) (image.BundleInputs, error) {
			if options.From != "" {
				return readDirectory(ctx, ref, options.From)
			}
			in, err := gather(ctx, ref, upstream{}.download)
			if ref.Name == CloudNativePG {
				in.Images = append(in.Images, postgresImage)
			}
			return in, err
		},
	})
}

// errAbsent is from a source that goes on without a part, to say later all that it lacks.
var errAbsent = errors.New("absent")

// gather gets the parts from source, and finds the container images that they name.
// A chart that follows an absent one is asked for with no version.
func gather(ctx context.Context, ref Ref, source func(ctx context.Context, p part, version string) ([]byte, error)) (image.BundleInputs, error) {
	in := image.BundleInputs{Files: map[string][]byte{}}
	var pins map[string]string
	for i, p := range catalog[ref.Name] {
		version := ref.Version
		if p.follows != "" {
			if version = pins[p.follows]; pins != nil && version == "" {
				return in, fmt.Errorf("it does not depend on %s, so it is older than this slipway can install", p.follows)
			}
		}
		content, err := source(ctx, p, version)
		if errors.Is(err, errAbsent) {
			continue
		} else if err != nil {
			return in, err
		}
		found, err := p.inspect(ctx, content, version)
		if err != nil {
			return in, fmt.Errorf("%s: %w", p.file, err)
		}
		if i == 0 {
			pins = found.pins
		}
		in.Files[p.file] = content
		in.Images = append(in.Images, found.images...)
	}
	return in, nil
}
