package kubefile

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-k8s/slipway/internal/distribution"
	"github.com/slipway-k8s/slipway/internal/image"
)

// embed adds a layer with the registry directory.
func (b *builder) embed(ctx context.Context) error {
	names, err := b.namedImages(ctx)
	if err != nil || len(names) == 0 {
		return err
	}
	return b.addLayer(func(archive *tar.Writer) error {
		registry := registryWriter{archive, map[string]bool{}}
		for _, full := range names {
			if err := b.embedImage(ctx, registry, full); err != nil {
				return fmt.Errorf("embedding %s: %w", full, err)
			}
		}
		return nil
	})
}

// embedImage prefers the store, so that an image that was loaded needs no network.
func (b *builder) embedImage(ctx context.Context, registry registryWriter, full string) error {
	reference, err := name.ParseReference(full)
	if err != nil {
		return err
	}
	source, err := b.Store.Named(full, b.Arch)
	if errors.Is(err, image.ErrNotFound) {
		source, err = b.Registries.Open(ctx, full, b.Arch)
	}
	if err != nil {
		return err
	}
	repository, tag := reference.Context().RepositoryStr(), reference.Identifier()
	digest, err := source.Digest()
	if err != nil {
		return err
	}
	if !strings.Contains(full, "@") {
		return registry.image(repository, tag, source)
	}
	// A pod that names a digest asks for exactly that, which may be a list of architectures.
	if tag != digest.String() {
		list, err := b.Registries.Describe(ctx, full)
		if err != nil {
			return err
		}
		if err := registry.manifest(repository, "", list.Manifest, nil); err != nil {
			return err
		}
	}
	return registry.image(repository, "", source)
}

type registryWriter struct {
	archive *tar.Writer
	written map[string]bool
}

func (w registryWriter) image(repository, tag string, source v1.Image) error {
	manifest, err := source.Manifest()
	if err != nil {
		return err
	}
	config, err := source.RawConfigFile()
	if err == nil {
		err = w.bytes(distribution.BlobData(manifest.Config.Digest.String()), config)
	}
	if err != nil {
		return err
	}
	parts := []string{manifest.Config.Digest.String()}
	for _, part := range manifest.Layers {
		layer, err := source.LayerByDigest(part.Digest)
		if err == nil {
			err = w.file(distribution.BlobData(part.Digest.String()), part.Size, layer.Compressed)
		}
		if err != nil {
			return err
		}
		parts = append(parts, part.Digest.String())
	}
	raw, err := source.RawManifest()
	if err != nil {
		return err
	}
	return w.manifest(repository, tag, raw, parts)
}

func (w registryWriter) manifest(repository, tag string, raw []byte, parts []string) error {
	digest, _, err := v1.SHA256(bytes.NewReader(raw))
	err = errors.Join(err, w.bytes(distribution.BlobData(digest.String()), raw))
	for _, link := range distribution.Links(repository, tag, digest.String(), parts) {
		err = errors.Join(err, w.bytes(link.Path, []byte(link.Digest)))
	}
	return err
}

func (w registryWriter) bytes(name string, content []byte) error {
	return w.file(name, int64(len(content)), func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil })
}

func (w registryWriter) file(name string, size int64, open func() (io.ReadCloser, error)) error {
	if w.written[name] {
		return nil
	}
	w.written[name] = true
	return writeFile(w.archive, &tar.Header{Name: path.Join("registry", name), Mode: 0o644, Size: size}, open)
}
