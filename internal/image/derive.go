package image

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// derivedName is that of every bundle that was made from another image. Its version is that image's digest.
const derivedName = "unpacked"

func derivedReference(source v1.Hash) string { return bundleReference(derivedName, source.Hex) }

// IsDerived tells a bundle from Derive, whose container images are named without a registry.
func (b *Bundle) IsDerived() bool { return b.Name == derivedName }

func isDerived(entry v1.Descriptor) bool {
	return strings.HasPrefix(nameOf(entry), bundleReference(derivedName, ""))
}

// Workbench is where a bundle is derived. Nothing on it reaches the store unless all goes well.
type Workbench struct {
	// Dir is empty, and is removed afterwards.
	Dir *os.Root
	// Meter counts what is written to it as progress, and fails once the work is cancelled.
	Meter io.Writer
	area  *staging
}

// Write makes a blob.
func (w Workbench) Write(write func(io.Writer) error) (Blob, error) {
	written, err := w.area.writeBlob(write)
	return blobOf(written), err
}

// WriteCompressed makes a blob in zstd.
func (w Workbench) WriteCompressed(write func(io.Writer) error) (Blob, error) {
	return w.Write(func(out io.Writer) error {
		compressor, err := newCompressor(out)
		if err != nil {
			return err
		}
		return errors.Join(write(compressor), compressor.Close())
	})
}

// Derive returns the bundle that fill makes of the image with this digest, which is done only once.
func (s *Store) Derive(ctx context.Context, name string, source v1.Hash, arch string, progress Progress, fill func(Workbench, *Bundle) error) (*Bundle, error) {
	if bundle, err := s.Bundle(derivedName, source.Hex, arch); !errors.Is(err, ErrNotFound) {
		return bundle, err
	}
	return runBuild(ctx, s, "unpack "+name, arch, progress, func(shop workshop) (*Bundle, error) {
		path, err := os.MkdirTemp(shop.area.dir, "tree-")
		if err != nil {
			return nil, err
		}
		dir, err := os.OpenRoot(path)
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		bundle := &Bundle{Name: derivedName, Version: source.Hex, Arch: arch}
		if err := fill(Workbench{dir, shop.progress.start(ctx, "unpacking "+name, 0), shop.area}, bundle); err != nil {
			return nil, err
		}
		bundle.Digest, err = shop.publish(bundle, "")
		return bundle, err
	})
}

func descriptorOf(staged BundleImage) v1.Descriptor {
	algorithm, hex, _ := strings.Cut(staged.Manifest.Digest, ":")
	return v1.Descriptor{MediaType: types.MediaType(staged.MediaType), Digest: v1.Hash{Algorithm: algorithm, Hex: hex}, Size: staged.Manifest.Size}
}
