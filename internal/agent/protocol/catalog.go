package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

const (
	// CatalogPath is where a master lists the image sets that it holds.
	CatalogPath = StateDir + "/catalog.json"
	// CatalogVersion is the current format of Catalog.
	CatalogVersion = 1
)

// Catalog lists a master's image sets.
type Catalog struct {
	Version int `json:"version"`
	// Served have been verified. Where two have the same tag, the later one counts.
	Served []ImageSet `json:"served,omitempty"`
	// Expected are being uploaded. They are listed so that an interrupted upload can be cleared away.
	Expected []ImageSet `json:"expected,omitempty"`
}

// ImageSet is container images for one architecture, with any files that belong to them.
type ImageSet struct {
	// Name is shared by all the versions and architectures that are released together.
	Name string `json:"name"`
	// Digest tells the set from every other.
	Digest string  `json:"digest"`
	Arch   string  `json:"arch"`
	Images []Image `json:"images"`
	// AnyRegistry means that the images' repositories have no registry, and stand for that of any.
	AnyRegistry bool `json:"anyRegistry,omitempty"`
	// Files are held, but not served.
	Files []Blob `json:"files,omitempty"`
}

// Image is a container image, in the form in which a registry serves it.
type Image struct {
	// Repository includes the registry: docker.io/library/busybox.
	Repository string `json:"repository"`
	Tag        string `json:"tag,omitempty"`
	MediaType  string `json:"mediaType"`
	Manifest   Blob   `json:"manifest"`
	// Parts are the config and the layers.
	Parts []Blob `json:"parts"`
}

// Blob is the content at BlobPath.
type Blob struct {
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

// Blobs lists all that the set consists of, each once.
func (s ImageSet) Blobs() (blobs []Blob) {
	seen := map[Blob]bool{}
	add := func(more ...Blob) {
		for _, blob := range more {
			if !seen[blob] {
				seen[blob], blobs = true, append(blobs, blob)
			}
		}
	}
	add(s.Files...)
	for _, image := range s.Images {
		add(image.Manifest)
		add(image.Parts...)
	}
	return blobs
}

// ReadCatalog takes a missing file for an empty catalog, and refuses a format from a later release.
func ReadCatalog(path string) (*Catalog, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &Catalog{Version: CatalogVersion}, nil
	}
	if err != nil {
		return nil, err
	}
	var catalog Catalog
	err = json.Unmarshal(data, &catalog)
	if catalog.Version > CatalogVersion {
		return nil, fmt.Errorf("%s has format %d and this slipway reads format %d: use a newer slipway", path, catalog.Version, CatalogVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; delete it and run slipway again", path, err)
	}
	return &catalog, nil
}
