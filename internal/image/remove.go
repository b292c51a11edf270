package image

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Remove takes a name out of the store, with what was derived from it and the blobs that nothing else has.
// A cluster that runs the image is unharmed, as its masters hold their own copies.
func (s *Store) Remove(name string) error {
	return s.locked(func() error {
		removed, err := s.named(name)
		if err != nil {
			return err
		}
		before, err := s.readIndex()
		if err != nil {
			return err
		}
		named := slices.DeleteFunc(slices.Clone(before), func(entry v1.Descriptor) bool { return nameOf(entry) == nameOf(removed[0]) })
		after := slices.DeleteFunc(slices.Clone(named), func(entry v1.Descriptor) bool {
			return isDerived(entry) && !slices.ContainsFunc(named, func(source v1.Descriptor) bool { return nameOf(entry) == derivedReference(source.Digest) })
		})
		needed, err := s.blobsOf(after)
		if err != nil {
			return err
		}
		held, _ := s.blobsOf(before) // a damaged image can be removed too
		if err := s.writeIndex(after); err != nil {
			return err
		}
		for digest := range held {
			if needed[digest] {
				continue
			}
			if err := os.Remove(filepath.Join(s.blobDir(), digest.Hex)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return nil
	})
}

func (s *Store) blobsOf(entries []v1.Descriptor) (blobs map[v1.Hash]bool, failure error) {
	blobs = map[v1.Hash]bool{}
	for _, entry := range entries {
		blobs[entry.Digest] = true
		manifest, err := readJSONBlob[v1.Manifest](s, entry.Digest)
		if err != nil {
			failure = err
			continue
		}
		for _, blob := range append(manifest.Layers, manifest.Config) {
			blobs[blob.Digest] = true
		}
	}
	return blobs, failure
}
