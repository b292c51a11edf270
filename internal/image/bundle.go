package image

import (
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Bundle is an add-on for one architecture: its charts or manifest, and its container images.
type Bundle struct {
	Name string `json:"name"`
	// Version is X.Y.Z, with no v.
	Version string `json:"version"`
	Arch    string `json:"arch"`
	Digest  string `json:"digest,omitempty"`

	Files  []BundleFile  `json:"files"`
	Images []BundleImage `json:"images"`
}

// Blob is content in the store, or on a master.
type Blob struct {
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

// BundleFile is "manifest.yaml", or a chart as "NAME.tgz".
type BundleFile struct {
	Name string `json:"name"`
	Blob
}

// BundleImage is a container image, in the form in which a registry serves it.
type BundleImage struct {
	// Name is in full, as the kubelet asks for it: docker.io/library/busybox:latest.
	Name      string `json:"name"`
	MediaType string `json:"mediaType"`
	Manifest  Blob   `json:"manifest"`
	// Parts are the config and the layers.
	Parts []Blob `json:"parts"`
}

// Reference is the bundle's name in the store's index.
func (b *Bundle) Reference() string { return bundleReference(b.Name, b.Version) }

func bundleReference(name, version string) string { return "addon/" + name + ":" + version }

// ImageNames lists the full names of the container images.
func (b *Bundle) ImageNames() (names []string) {
	for _, image := range b.Images {
		names = append(names, image.Name)
	}
	return names
}

// Blobs lists the files, manifests and parts, each once.
func (b *Bundle) Blobs() (blobs []Blob) {
	seen := map[string]bool{}
	add := func(more ...Blob) {
		for _, blob := range more {
			if !seen[blob.Digest] {
				seen[blob.Digest] = true
				blobs = append(blobs, blob)
			}
		}
	}
	for _, file := range b.Files {
		add(file.Blob)
	}
	for _, image := range b.Images {
		add(image.Manifest)
		add(image.Parts...)
	}
	return blobs
}

// Bundle describes a stored bundle without reading its layers. One that has lost a blob is ErrNotFound too.
func (s *Store) Bundle(name, version, arch string) (*Bundle, error) {
	entry, err := s.entry(bundleReference(name, version), arch)
	if err != nil {
		return nil, err
	}
	return s.readBundle(entry.Digest)
}

func (s *Store) readBundle(digest v1.Hash) (*Bundle, error) {
	bundle, err := readConfig[Bundle](s, digest)
	if err != nil {
		return nil, err
	}
	for _, blob := range bundle.Blobs() {
		file, err := s.OpenBlob(blob.Digest)
		if err != nil {
			return nil, fmt.Errorf("%s for %s: %w", bundle.Reference(), bundle.Arch, err)
		}
		file.Close()
	}
	bundle.Digest = digest.String()
	return bundle, nil
}

func blobOf(descriptor v1.Descriptor) Blob { return Blob{descriptor.Digest.String(), descriptor.Size} }
