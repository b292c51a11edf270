package image

import (
	"encoding/json"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The config blob of a stored image is its Image, less the digest.
const configMediaType types.MediaType = "application/vnd.slipway.kubernetes.config.v1+json"

var layerMediaTypes = map[LayerKind]types.MediaType{
	KindFiles:     types.OCILayerZStd,
	KindContainer: "application/vnd.slipway.container.v1.tar",
}

// writeManifest stages the image's config and manifest, and returns its entry for index.json.
func (a *staging) writeManifest(image *Image, inputs string) (v1.Descriptor, error) {
	config, err := a.writeBlob(func(w io.Writer) error { return json.NewEncoder(w).Encode(image) })
	if err != nil {
		return v1.Descriptor{}, err
	}
	config.MediaType = configMediaType
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: config}
	for _, layer := range image.Layers {
		digest, err := v1.NewHash(layer.Digest)
		if err != nil {
			return v1.Descriptor{}, err
		}
		manifest.Layers = append(manifest.Layers, v1.Descriptor{MediaType: layerMediaTypes[layer.Kind], Digest: digest, Size: layer.Size})
	}
	entry, err := a.writeBlob(func(w io.Writer) error { return json.NewEncoder(w).Encode(manifest) })
	entry.MediaType = manifest.MediaType
	entry.Platform = &v1.Platform{OS: "linux", Architecture: image.Arch}
	entry.Annotations = map[string]string{refNameAnnotation: image.Reference(), inputsAnnotation: inputs}
	return entry, err
}

func (s *Store) readImage(digest v1.Hash) (*Image, error) {
	manifest, err := readJSONBlob[v1.Manifest](s, digest)
	if err != nil {
		return nil, err
	}
	image, err := readJSONBlob[Image](s, manifest.Config.Digest)
	if err != nil {
		return nil, err
	}
	image.Digest = digest.String()
	return image, nil
}

func readJSONBlob[T any](s *Store, digest v1.Hash) (*T, error) {
	if err := s.verifyBlob(digest.String()); err != nil {
		return nil, err
	}
	file, err := s.OpenBlob(digest.String())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var value T
	return &value, json.NewDecoder(file).Decode(&value)
}

func (s *Store) verifyBlob(digest string) error {
	file, err := s.OpenBlob(digest)
	if err != nil {
		return err
	}
	defer file.Close()
	actual, _, err := v1.SHA256(file)
	if err == nil && actual.String() != digest {
		return fmt.Errorf("%s is damaged: build the image again with `slipway image kubernetes`", file.Name())
	}
	return err
}
