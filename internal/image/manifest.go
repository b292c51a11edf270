package image

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	imageConfigMediaType  types.MediaType = "application/vnd.slipway.kubernetes.config.v1+json"
	bundleConfigMediaType types.MediaType = "application/vnd.slipway.addon.config.v1+json"
	bundleBlobMediaType   types.MediaType = "application/vnd.slipway.addon.blob.v1"
)

var layerMediaTypes = map[LayerKind]types.MediaType{
	KindFiles:     types.OCILayerZStd,
	KindContainer: "application/vnd.slipway.container.v1.tar",
}

// artifact is an Image or a Bundle. Its JSON, less the digest, is the config blob of an entry of index.json.
type artifact interface {
	Reference() string
	contents() (config types.MediaType, layers []typedBlob)
}

type typedBlob struct {
	Blob
	mediaType types.MediaType
}

func (i *Image) contents() (config types.MediaType, layers []typedBlob) {
	for _, layer := range i.Layers {
		layers = append(layers, typedBlob{Blob{layer.Digest, layer.Size}, layerMediaTypes[layer.Kind]})
	}
	return imageConfigMediaType, layers
}

func (b *Bundle) contents() (config types.MediaType, layers []typedBlob) {
	for _, blob := range b.Blobs() {
		layers = append(layers, typedBlob{blob, bundleBlobMediaType})
	}
	return bundleConfigMediaType, layers
}

// publish writes the config and manifest of what was built, commits all that is staged, and gives the manifest's digest.
func (w workshop) publish(built artifact, fingerprint string) (string, error) {
	config, err := w.area.writeBlob(func(out io.Writer) error { return json.NewEncoder(out).Encode(built) })
	if err != nil {
		return "", err
	}
	var layers []typedBlob
	config.MediaType, layers = built.contents()
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: config}
	for _, layer := range layers {
		digest, err := v1.NewHash(layer.Digest)
		if err != nil {
			return "", err
		}
		manifest.Layers = append(manifest.Layers, v1.Descriptor{MediaType: layer.mediaType, Digest: digest, Size: layer.Size})
	}
	entry, err := w.area.writeManifest(manifest)
	if err != nil {
		return "", err
	}
	entry.Platform = &v1.Platform{OS: "linux", Architecture: w.arch}
	entry.Annotations = map[string]string{refNameAnnotation: built.Reference(), inputsAnnotation: fingerprint}
	return entry.Digest.String(), w.area.commit(entry)
}

func (a *staging) writeManifest(manifest v1.Manifest) (v1.Descriptor, error) {
	written, err := a.writeBlob(func(w io.Writer) error { return json.NewEncoder(w).Encode(manifest) })
	written.MediaType = manifest.MediaType
	return written, err
}

// alreadyBuilt gives the digest of the stored entry if it came from the same inputs and is intact.
func (w workshop) alreadyBuilt(reference, fingerprint string) (v1.Hash, bool) {
	store := w.area.store
	entry, err := store.entry(reference, w.arch)
	if err != nil || entry.Annotations[inputsAnnotation] != fingerprint {
		return v1.Hash{}, false
	}
	manifest, err := readJSONBlob[v1.Manifest](store, entry.Digest)
	damaged := func(blob v1.Descriptor) bool { return !store.holds(blob) }
	return entry.Digest, err == nil && !damaged(manifest.Config) && !slices.ContainsFunc(manifest.Layers, damaged)
}

func (s *Store) readImage(digest v1.Hash) (*Image, error) {
	image, err := readConfig[Image](s, digest)
	if err != nil {
		return nil, err
	}
	image.Digest = digest.String()
	return image, nil
}

func readConfig[T Image | Bundle](s *Store, digest v1.Hash) (*T, error) {
	manifest, err := readJSONBlob[v1.Manifest](s, digest)
	if err != nil {
		return nil, err
	}
	return readJSONBlob[T](s, manifest.Config.Digest)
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
		return fmt.Errorf("%s is damaged: build the image again with `slipway image`", file.Name())
	}
	return err
}
