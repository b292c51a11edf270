//go:build linux

package install

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

// Expect notes a set whose blobs are about to be uploaded.
func (h Host) Expect(set protocol.ImageSet) error {
	for _, blob := range set.Blobs() {
		if err := checkDigest(blob.Digest); err != nil {
			return err
		}
	}
	return h.updateCatalog(func(catalog *protocol.Catalog) error {
		catalog.Expected = append(slices.DeleteFunc(catalog.Expected, sameAs(set)), set)
		return nil
	})
}

// Hold verifies a set's blobs, discarding those that are damaged, and has its images served.
func (h Host) Hold(set protocol.ImageSet) error {
	var failures []error
	for _, blob := range set.Blobs() {
		failures = append(failures, h.verifyBlob(blob.Digest))
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return h.updateCatalog(func(catalog *protocol.Catalog) error {
		catalog.Expected = slices.DeleteFunc(catalog.Expected, sameAs(set))
		catalog.Served = append(slices.DeleteFunc(catalog.Served, sameAs(set)), set)
		return nil
	})
}

// Release deletes the blobs before the catalog forgets them, so it can run again.
func (h Host) Release(release protocol.Release) error {
	released := func(set protocol.ImageSet) bool { return set.Name == release.Name }
	return h.updateCatalog(func(catalog *protocol.Catalog) error {
		record, err := h.load()
		if err != nil {
			return err
		}
		needed := map[string]bool{}
		for _, layer := range record.Layers {
			needed[layer] = true
		}
		for _, set := range slices.Concat(catalog.Served, catalog.Expected) {
			for _, blob := range set.Blobs() {
				needed[blob.Digest] = needed[blob.Digest] || !released(set)
			}
		}
		for digest, stays := range needed {
			if !stays {
				err = errors.Join(err, h.removeBlob(digest))
			}
		}
		catalog.Served, catalog.Expected = slices.DeleteFunc(catalog.Served, released), slices.DeleteFunc(catalog.Expected, released)
		return err
	})
}

// removeBlob also removes what an interrupted upload left of it.
func (h Host) removeBlob(digest string) error {
	dir, name := filepath.Split(protocol.BlobPath(digest))
	return errors.Join(h.remove(dir+name), h.remove(dir+"."+name+".partial"))
}

func sameAs(set protocol.ImageSet) func(protocol.ImageSet) bool {
	return func(other protocol.ImageSet) bool { return other.Digest == set.Digest }
}

func (h Host) updateCatalog(edit func(*protocol.Catalog) error) error {
	unlock, err := h.lock()
	if err != nil {
		return err
	}
	defer unlock()
	catalog, err := protocol.ReadCatalog(h.path(protocol.CatalogPath))
	if err != nil {
		return err
	}
	if err := edit(catalog); err != nil {
		return err
	}
	data, err := json.Marshal(catalog)
	if err != nil {
		return err
	}
	return replaceFile(h.path(protocol.CatalogPath), 0o600, append(data, '\n'))
}

// wholeSets finds none if the catalog cannot be read. Giving the host a set then says why.
func (h Host) wholeSets() (digests []string) {
	catalog, err := protocol.ReadCatalog(h.path(protocol.CatalogPath))
	if err != nil {
		return nil
	}
	for _, set := range catalog.Served {
		if !slices.ContainsFunc(catalog.Expected, sameAs(set)) && !slices.ContainsFunc(set.Blobs(), h.lacks) {
			digests = append(digests, set.Digest)
		}
	}
	return digests
}

func (h Host) lacks(blob protocol.Blob) bool {
	info, err := os.Stat(h.path(protocol.BlobPath(blob.Digest)))
	return err != nil || info.Size() != blob.Size
}
