package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// stageImage writes the blobs from which a registry would serve a container image.
func (b *bundleBuild) stageImage(ctx context.Context, found namedImage) (BundleImage, error) {
	if err := checkPlatform(found.image, b.arch); err != nil {
		return BundleImage{}, err
	}
	rawConfig, err := found.image.RawConfigFile()
	if err != nil {
		return BundleImage{}, err
	}
	config, err := b.area.writeBytes(rawConfig)
	if err != nil {
		return BundleImage{}, err
	}
	stage := b.stageUnchanged
	if found.loose {
		stage = b.stageRepacked
	}
	meter := b.progress.start(ctx, found.name, 0)
	manifest, layers, err := stage(found, config, meter)
	if err != nil {
		return BundleImage{}, err
	}
	meter.finish()
	staged := BundleImage{Name: found.name, MediaType: string(manifest.MediaType), Manifest: blobOf(manifest), Parts: []Blob{blobOf(config)}}
	for _, layer := range layers {
		staged.Parts = append(staged.Parts, blobOf(layer))
	}
	return staged, nil
}

// stageUnchanged keeps the image's digest. It passes over layers that the store or another image of this build has.
func (b *bundleBuild) stageUnchanged(found namedImage, config v1.Descriptor, meter *meter) (written v1.Descriptor, layers []v1.Descriptor, err error) {
	written, manifest, err := b.stageOwnManifest(found)
	if err != nil {
		return written, nil, err
	}
	if blobOf(config) != blobOf(manifest.Config) {
		return written, nil, errors.New("its config is not the one that its manifest describes")
	}
	if _, err := layersSize(manifest); err != nil {
		return written, nil, err
	}
	layers = distinctLayers(manifest)
	var lacking []v1.Descriptor
	for _, layer := range layers {
		if _, taken := b.claimed.LoadOrStore(blobOf(layer), true); !taken && !b.area.store.holds(layer) {
			lacking = append(lacking, layer)
			meter.total += layer.Size
		}
	}
	for _, layer := range lacking {
		copied, err := b.area.writeBlob(func(w io.Writer) error { return copyLayer(io.MultiWriter(w, meter), found.image, layer.Digest) })
		if err == nil && copied.Size != layer.Size {
			err = fmt.Errorf("it has %d bytes, not %d", copied.Size, layer.Size)
		}
		if err != nil {
			return written, nil, fmt.Errorf("layer %s: %w", layer.Digest, err)
		}
	}
	return written, layers, nil
}

func (b *bundleBuild) stageOwnManifest(found namedImage) (written v1.Descriptor, manifest *v1.Manifest, err error) {
	raw, err := found.image.RawManifest()
	if err != nil {
		return written, nil, err
	}
	if written, err = b.area.writeBytes(raw); err != nil {
		return written, nil, err
	}
	// containerd checks a digest in a name against what it is served, and a bundle has no list of architectures to serve.
	if _, digest, pinned := strings.Cut(found.name, "@"); pinned && digest != written.Digest.String() {
		return written, nil, fmt.Errorf("a bundle cannot keep that digest, since the image for linux/%s has %s: name it by that digest or by a tag", b.arch, written.Digest)
	}
	if written.MediaType, err = found.image.MediaType(); err != nil {
		return written, nil, err
	}
	manifest, err = found.image.Manifest()
	return written, manifest, err
}

// stageRepacked gives an image of a Docker archive a manifest, and compresses its layers in one quick pass.
func (b *bundleBuild) stageRepacked(found namedImage, config v1.Descriptor, meter *meter) (written v1.Descriptor, layers []v1.Descriptor, err error) {
	config.MediaType = types.OCIConfigJSON
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: config}
	loose, err := found.image.Layers()
	if err != nil {
		return written, nil, err
	}
	for _, layer := range loose {
		packed, err := b.area.writeBlob(func(w io.Writer) error { return recompress(w, layer, meter) })
		if err != nil {
			return written, nil, err
		}
		packed.MediaType = types.OCILayerZStd
		manifest.Layers = append(manifest.Layers, packed)
	}
	if _, err := layersSize(&manifest); err != nil {
		return written, nil, err
	}
	written, err = b.area.writeManifest(manifest)
	return written, distinctLayers(&manifest), err
}

func recompress(w io.Writer, layer v1.Layer, meter io.Writer) error {
	content, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer content.Close()
	compressor, err := newCompressor(w)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.MultiWriter(compressor, meter), content)
	return errors.Join(err, compressor.Close())
}
