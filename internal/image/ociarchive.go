package image

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	// containerd imports an image under this name exactly as it is written.
	containerdNameAnnotation = "io.containerd.image.name"

	maxContainerSize = 16 << 30
)

// checkContainer makes sure that the image runs on arch, and gives the size of its layers.
func checkContainer(image v1.Image, arch string) (size int64, err error) {
	if err := checkPlatform(image, arch); err != nil {
		return 0, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return 0, err
	}
	return layersSize(manifest)
}

func checkPlatform(image v1.Image, arch string) error {
	config, err := image.ConfigFile()
	if err == nil && (config.OS != "linux" || config.Architecture != arch) {
		return fmt.Errorf("the image is for %s/%s, not linux/%s", config.OS, config.Architecture, arch)
	}
	return err
}

func layersSize(manifest *v1.Manifest) (size int64, err error) {
	for _, layer := range distinctLayers(manifest) {
		if layer.Size < 0 || layer.Size > maxContainerSize-size {
			return 0, fmt.Errorf("the image is over the limit of %s", humanize.IBytes(maxContainerSize))
		}
		size += layer.Size
	}
	return size, nil
}

func distinctLayers(manifest *v1.Manifest) (layers []v1.Descriptor) {
	for _, layer := range manifest.Layers {
		if !slices.ContainsFunc(layers, func(seen v1.Descriptor) bool { return seen.Digest == layer.Digest }) {
			layers = append(layers, layer)
		}
	}
	return layers
}

// writeOCIArchive writes the image's blobs unchanged, so it keeps its digest. Its layers also go to meter.
func writeOCIArchive(w io.Writer, name string, image v1.Image, meter io.Writer) error {
	archive := tar.NewWriter(w)
	if err := writeArchiveMetadata(archive, name, image); err != nil {
		return err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	for _, descriptor := range distinctLayers(manifest) {
		if err := writeArchiveLayer(archive, image, descriptor, meter); err != nil {
			return fmt.Errorf("layer %s: %w", descriptor.Digest, err)
		}
	}
	return archive.Close()
}

func writeArchiveMetadata(archive *tar.Writer, name string, image v1.Image) error {
	described, err := partial.Descriptor(image)
	if err != nil {
		return err
	}
	index, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{{
		MediaType: described.MediaType, Digest: described.Digest, Size: described.Size,
		Annotations: map[string]string{containerdNameAnnotation: name, refNameAnnotation: name},
	}}})
	if err != nil {
		return err
	}
	manifest, err := image.RawManifest()
	if err != nil {
		return err
	}
	configDigest, err := image.ConfigName()
	if err != nil {
		return err
	}
	config, err := image.RawConfigFile()
	if err != nil {
		return err
	}
	for _, file := range []struct {
		name    string
		content []byte
	}{
		{"oci-layout", []byte(layoutMarker)},
		{"index.json", index},
		{blobPath(described.Digest), manifest},
		{blobPath(configDigest), config},
	} {
		if err := writeTarFile(archive, file.name, file.content); err != nil {
			return err
		}
	}
	return nil
}

func writeArchiveLayer(archive *tar.Writer, image v1.Image, descriptor v1.Descriptor, meter io.Writer) error {
	if err := archive.WriteHeader(&tar.Header{Name: blobPath(descriptor.Digest), Mode: 0o644, Size: descriptor.Size}); err != nil {
		return err
	}
	return copyLayer(io.MultiWriter(archive, meter), image, descriptor.Digest)
}

// copyLayer streams a layer as it is stored, and checks it.
func copyLayer(w io.Writer, image v1.Image, digest v1.Hash) error {
	layer, err := image.LayerByDigest(digest)
	if err != nil {
		return err
	}
	content, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer content.Close()
	return copyVerified(w, content, digest)
}

func blobPath(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }

func copyVerified(w io.Writer, r io.Reader, expected v1.Hash) error {
	actual, _, err := v1.SHA256(io.TeeReader(r, w))
	if err == nil && actual != expected {
		return fmt.Errorf("the content is corrupt: its checksum is %s, not %s", actual, expected)
	}
	return err
}
