//go:build linux

package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/distribution"
)

// Publish adds a served set to Docker Distribution's storage, with links to the blobs of the machine at root.
func Publish(root string, storage *os.Root, setDigest string) error {
	catalog, err := protocol.ReadCatalog(filepath.Join(root, protocol.CatalogPath))
	if err != nil {
		return err
	}
	i := slices.IndexFunc(catalog.Served, func(set protocol.ImageSet) bool { return set.Digest == setDigest })
	if i < 0 {
		return fmt.Errorf("this host does not hold the image set %s", setDigest)
	}
	for _, image := range catalog.Served[i].Images {
		if err := publishImage(root, storage, image, repositoryIn(catalog, "", image.Repository)); err != nil {
			return fmt.Errorf("%s: %w", image.Repository, err)
		}
	}
	return nil
}

func publishImage(root string, storage *os.Root, image protocol.Image, held repository) error {
	var parts []string
	for _, part := range image.Parts {
		parts = append(parts, part.Digest)
	}
	for _, digest := range append(slices.Clone(parts), image.Manifest.Digest) {
		if err := link(storage, filepath.Join(root, protocol.BlobPath(digest)), distribution.BlobData(digest)); err != nil {
			return err
		}
	}
	links := distribution.Links(image.Repository, image.Tag, image.Manifest.Digest, parts)
	if image.Tag != "" && len(held.latest(image.Tag)) > 1 {
		index := held.index(image.Tag)
		// Every blob that is published is a link, which tells it from one that a user has pushed.
		data := distribution.BlobData(index.digest)
		if err := errors.Join(write(storage, path.Join(path.Dir(data), "index"), index.index), link(storage, "index", data)); err != nil {
			return err
		}
		links = append(links, distribution.Links(image.Repository, image.Tag, index.digest, nil)...)
	}
	for _, file := range links {
		if err := write(storage, file.Path, []byte(file.Digest)); err != nil {
			return err
		}
	}
	return nil
}

// link keeps a blob that the registry has already.
func link(storage *os.Root, target, name string) error {
	if err := storage.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if err := storage.Symlink(target, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// write never shows a running registry half a file.
func write(storage *os.Root, name string, content []byte) error {
	if err := errors.Join(storage.MkdirAll(path.Dir(name), 0o755), storage.WriteFile(name+".partial", content, 0o644)); err != nil {
		return err
	}
	return storage.Rename(name+".partial", name)
}
