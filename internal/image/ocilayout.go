package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

var errNoIndex = errors.New("no index.json")

// readOCIArchive unpacks a user's archive into the staging area and finds its named images.
func (w workshop) readOCIArchive(ctx context.Context, file string) (images []namedImage, err error) {
	dir, err := w.unpackLayout(ctx, file)
	if err != nil {
		return nil, err
	}
	index, err := layout.ImageIndexFromPath(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errNoIndex
	} else if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	for _, entry := range manifest.Manifests {
		name := cmp.Or(entry.Annotations[containerdNameAnnotation], entry.Annotations[refNameAnnotation])
		// The standard annotation often holds only a tag.
		if !strings.ContainsAny(name, ":/") {
			continue
		}
		variants, err := w.variantsOf(index, entry)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, image := range variants {
			images = append(images, namedImage{name: name, image: image})
		}
	}
	return images, nil
}

// variantsOf gives the workshop's architecture or, if it has none, those that are there.
func (w workshop) variantsOf(parent v1.ImageIndex, entry v1.Descriptor) (images []v1.Image, err error) {
	arches := []string{cmp.Or(w.arch, "amd64")}
	if w.arch == "" && entry.MediaType.IsIndex() {
		arches = append(arches, "arm64")
	}
	for _, arch := range arches {
		var image v1.Image
		if image, err = imageForArch(parent, entry, arch); err == nil {
			images = append(images, image)
		}
	}
	if len(images) == 0 {
		return nil, err
	}
	return images, nil
}

func imageForArch(parent v1.ImageIndex, entry v1.Descriptor, arch string) (v1.Image, error) {
	if !entry.MediaType.IsIndex() {
		return parent.Image(entry.Digest)
	}
	index, err := parent.ImageIndex(entry.Digest)
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	for _, child := range manifest.Manifests {
		if child.Platform != nil && child.Platform.Satisfies(v1.Platform{OS: "linux", Architecture: arch}) {
			return index.Image(child.Digest)
		}
	}
	return nil, fmt.Errorf("it has no image for linux/%s", arch)
}

// unpackLayout takes only index.json and blobs that match their names, so no path of the archive's choosing is written.
func (w workshop) unpackLayout(ctx context.Context, file string) (string, error) {
	source, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(w.area.dir, "layout-")
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Join(dir, "blobs", "sha256"), 0o700); err != nil {
		return "", err
	}
	return dir, walkTar(source, info.Size(), func(name string, content io.Reader) error {
		if name != "index.json" && path.Dir(name) != "blobs/sha256" {
			return nil
		}
		unpacked, err := w.area.copyToScratch(ctx, content)
		if err != nil {
			return err
		}
		if name != "index.json" && name != blobPath(unpacked.digest) {
			return fmt.Errorf("%s is corrupt: its checksum is %s", name, unpacked.digest)
		}
		return os.Rename(unpacked.path, filepath.Join(dir, name))
	})
}
