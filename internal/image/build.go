package image

import (
	"context"
	"fmt"
	"io"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
)

// BuildOptions says which image to build and from what.
type BuildOptions struct {
	Version string
	Arch    string
	// From is a directory of programs. When it is empty, they are downloaded from Sources.
	From    string
	Sources Sources
	// Progress, if set, is told how many bytes of each download and layer are done. Calls never overlap.
	// The last call for a finished name has done == total; before it, total is 0 if unknown.
	Progress func(name string, done, total int64)
}

// build makes a Kubernetes image.
type build struct {
	release
	workshop
}

// inputs is what an image is made of, wherever it came from.
type inputs struct {
	programs   map[string]string // a local file for each program's name
	containers []container
}

// container is a container image that becomes a layer.
type container struct {
	layerName   string
	fullName    string
	mastersOnly bool
	load        func(context.Context) (v1.Image, error)
}

// BuildKubernetes builds an image and stores it, in place of any earlier one of that version and architecture.
// A failed build leaves the store as it was.
func (s *Store) BuildKubernetes(ctx context.Context, options BuildOptions) (*Image, error) {
	release, err := findRelease(options.Version)
	if err != nil {
		return nil, err
	}
	return runBuild(ctx, s, "build "+kubernetesReference(release.version), options.Arch, options.Progress, func(shop workshop) (*Image, error) {
		b := &build{release, shop}
		if options.From != "" {
			return b.fromDirectory(ctx, options.From)
		}
		return b.fromUpstream(ctx, options.Sources)
	})
}

// assemble writes the layers and commits the image. The fingerprint identifies the inputs, if they can be identified.
func (b *build) assemble(ctx context.Context, in inputs, fingerprint string) (*Image, error) {
	layers := make([]Layer, len(programSets)+len(in.containers))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelJobs)
	for i, set := range programSets {
		group.Go(func() (err error) {
			layers[i], err = b.filesLayer(ctx, set, in.programs)
			return err
		})
	}
	for i, c := range in.containers {
		group.Go(func() (err error) {
			if layers[len(programSets)+i], err = b.containerLayer(ctx, c); err != nil {
				return fmt.Errorf("%s: %w", c.fullName, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	image := &Image{
		Version: b.version, Arch: b.arch, Layers: layers,
		Repository: repository, EtcdTag: b.etcd, CoreDNSTag: b.coreDNS, PauseImage: b.pauseComponent().fullName(),
	}
	digest, err := b.publish(image, fingerprint)
	image.Digest = digest
	return image, err
}

func (b *build) filesLayer(ctx context.Context, set programSet, programs map[string]string) (Layer, error) {
	var members []member
	for _, target := range set.paths {
		members = append(members, member{path: target, source: programs[path.Base(target)]})
	}
	total, err := sourceSize(members)
	if err != nil {
		return Layer{}, err
	}
	meter := b.progress.start(ctx, set.name, total)
	blob, err := b.area.writeBlob(func(w io.Writer) error { return writeCompressedTar(w, members, meter) })
	if err != nil {
		return Layer{}, err
	}
	meter.finish()
	return Layer{Name: set.name, Digest: blob.Digest.String(), Size: blob.Size, Kind: KindFiles}, nil
}

func (b *build) containerLayer(ctx context.Context, c container) (Layer, error) {
	image, err := c.load(ctx)
	if err != nil {
		return Layer{}, err
	}
	size, err := checkContainer(image, b.arch)
	if err != nil {
		return Layer{}, err
	}
	meter := b.progress.start(ctx, c.layerName, size)
	blob, err := b.area.writeBlob(func(w io.Writer) error { return writeOCIArchive(w, c.fullName, image, meter) })
	if err != nil {
		return Layer{}, err
	}
	meter.finish()
	return Layer{
		Name: c.layerName, Digest: blob.Digest.String(), Size: blob.Size,
		Kind: KindContainer, MastersOnly: c.mastersOnly, ContainerImage: c.fullName,
	}, nil
}
