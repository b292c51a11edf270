package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/renameio/v2"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// storeFormat is the version of everything in the store. It is an annotation of index.json.
const storeFormat = "1"

const (
	formatAnnotation  = "io.slipway.store.format"
	inputsAnnotation  = "io.slipway.image.inputs"
	refNameAnnotation = "org.opencontainers.image.ref.name"

	layoutMarker = `{"imageLayoutVersion":"1.0.0"}`
)

// ErrNotFound means that the store lacks an image or blob.
var ErrNotFound = errors.New("not in the image store")

// Store is an OCI image layout. Readers take no lock: a blob is whole before it gets its name,
// and index.json is replaced in one step after all the blobs it leads to.
type Store struct{ dir string }

// OpenStore opens the store in dir, creating it if needed.
func OpenStore(dir string) (*Store, error) {
	s := &Store{dir}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	err := s.locked(func() error {
		if _, err := s.readIndex(); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.MkdirAll(s.blobDir(), 0o700); err != nil {
			return err
		}
		if err := s.replaceFile("oci-layout", []byte(layoutMarker)); err != nil {
			return err
		}
		return s.writeIndex([]v1.Descriptor{})
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Kubernetes describes a stored image without reading its layers.
func (s *Store) Kubernetes(version, arch string) (*Image, error) {
	entry, err := s.entry(kubernetesReference(version), arch)
	if err != nil {
		return nil, err
	}
	return s.readImage(entry.Digest)
}

// Architectures lists, in order, those for which a version is stored.
func (s *Store) Architectures(version string) ([]string, error) {
	entries, err := s.readIndex()
	var found []string
	for _, entry := range entries {
		if entry.Platform != nil && describes(entry, kubernetesReference(version), entry.Platform.Architecture) {
			found = append(found, entry.Platform.Architecture)
		}
	}
	slices.Sort(found)
	return found, err
}

// OpenBlob opens a layer by its digest, "sha256:...".
func (s *Store) OpenBlob(digest string) (*os.File, error) {
	hash, err := v1.NewHash(digest)
	if err != nil {
		return nil, fmt.Errorf("blob %q: %w", digest, err)
	}
	file, err := os.Open(filepath.Join(s.blobDir(), hash.Hex))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("blob %s: %w", digest, ErrNotFound)
	}
	return file, err
}

// holds reports whether the store has the blob, intact.
func (s *Store) holds(blob v1.Descriptor) bool {
	info, err := os.Stat(filepath.Join(s.blobDir(), blob.Digest.Hex))
	return err == nil && info.Size() == blob.Size && s.verifyBlob(blob.Digest.String()) == nil
}

func (s *Store) blobDir() string { return filepath.Join(s.dir, "blobs", "sha256") }

func describes(entry v1.Descriptor, reference, arch string) bool {
	return entry.Annotations[refNameAnnotation] == reference && entry.Platform != nil && entry.Platform.Architecture == arch
}

func (s *Store) entry(reference, arch string) (v1.Descriptor, error) {
	entries, err := s.readIndex()
	if err != nil {
		return v1.Descriptor{}, err
	}
	for _, entry := range entries {
		if describes(entry, reference, arch) {
			return entry, nil
		}
	}
	return v1.Descriptor{}, fmt.Errorf("%s for %s: %w", reference, arch, ErrNotFound)
}

func (s *Store) readIndex() ([]v1.Descriptor, error) {
	data, err := os.ReadFile(filepath.Join(s.dir, "index.json"))
	if err != nil {
		return nil, err
	}
	var index v1.IndexManifest
	if err := json.Unmarshal(data, &index); err != nil {
		return nil, fault.BadInput("the image store %s is damaged: index.json: %w; remove the store and build its images again", s.dir, err)
	}
	if format := index.Annotations[formatAnnotation]; format != storeFormat {
		return nil, fault.BadInput("the image store %s has format %q, and this slipway reads format %q: use a newer slipway", s.dir, format, storeFormat)
	}
	return index.Manifests, nil
}

func (s *Store) writeIndex(entries []v1.Descriptor) error {
	data, err := json.Marshal(v1.IndexManifest{
		SchemaVersion: 2,
		MediaType:     types.OCIImageIndex,
		Manifests:     entries,
		Annotations:   map[string]string{formatAnnotation: storeFormat},
	})
	if err != nil {
		return err
	}
	return s.replaceFile("index.json", data)
}

func (s *Store) replaceFile(name string, data []byte) error {
	return renameio.WriteFile(filepath.Join(s.dir, name), data, 0o600, renameio.WithTempDir(s.dir))
}
