package sealos

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-k8s/slipway/internal/distribution"
	"github.com/slipway-k8s/slipway/internal/image"
)

const (
	registryDir = "registry"
	maxManifest = 4 << 20
)

var manifestLink = regexp.MustCompile(`^(.+)/_manifests/(?:tags/([^/]+)/current|revisions/sha256/[^/]+)/link$`)

// readRegistry makes blobs of the container images in Docker Distribution's storage. They are named without a registry.
func readRegistry(bench image.Workbench) (images []image.BundleImage, err error) {
	registry := embeddedRegistry{bench: bench, blobs: map[v1.Hash]image.Blob{}}
	files, repositories := bench.Dir.FS(), path.Join(registryDir, distribution.Repositories)
	if _, err := fs.Stat(files, repositories); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	err = fs.WalkDir(files, repositories, func(name string, _ fs.DirEntry, err error) error {
		match := manifestLink.FindStringSubmatch(strings.TrimPrefix(name, repositories+"/"))
		if err != nil || match == nil {
			return err
		}
		found, err := registry.image(name)
		if err != nil {
			return fmt.Errorf("%s: %w", strings.TrimSuffix(match[1]+":"+match[2], ":"), err)
		}
		if found.Name = match[1] + ":" + match[2]; match[2] == "" {
			found.Name = match[1] + "@" + found.Manifest.Digest
		}
		images = append(images, found)
		return nil
	})
	// An image that has a tag is served by its digest too.
	tagged := map[string]bool{}
	for _, found := range images {
		if repository, _, _ := strings.Cut(found.Name, ":"); !strings.Contains(found.Name, "@") {
			tagged[repository+"@"+found.Manifest.Digest] = true
		}
	}
	return slices.DeleteFunc(images, func(found image.BundleImage) bool { return tagged[found.Name] }), err
}

type embeddedRegistry struct {
	bench image.Workbench
	blobs map[v1.Hash]image.Blob
}

func (r embeddedRegistry) image(link string) (found image.BundleImage, err error) {
	text, err := r.readSmall(link)
	if err != nil {
		return found, err
	}
	digest, err := v1.NewHash(strings.TrimSpace(string(text)))
	if err != nil {
		return found, err
	}
	if found.Manifest, err = r.blob(digest); err != nil {
		return found, err
	}
	var manifest v1.Manifest
	if text, err = r.readSmall(dataPath(digest)); err == nil {
		err = json.Unmarshal(text, &manifest)
	}
	if manifest.Config.Digest.Hex == "" {
		found.MediaType = string(cmp.Or(manifest.MediaType, types.OCIImageIndex))
		return found, err
	}
	found.MediaType = string(cmp.Or(manifest.MediaType, types.OCIManifestSchema1))
	for _, part := range append([]v1.Descriptor{manifest.Config}, manifest.Layers...) {
		if len(part.URLs) > 0 {
			continue // a foreign layer is never in a registry
		}
		blob, err := r.blob(part.Digest)
		if err != nil {
			return found, err
		}
		found.Parts = append(found.Parts, blob)
	}
	return found, nil
}

func dataPath(digest v1.Hash) string {
	return path.Join(registryDir, distribution.BlobData(digest.String()))
}

func (r embeddedRegistry) readSmall(name string) ([]byte, error) {
	if info, err := r.bench.Dir.Stat(name); err == nil && info.Size() > maxManifest {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxManifest>>20)
	}
	return r.bench.Dir.ReadFile(name)
}

func (r embeddedRegistry) blob(digest v1.Hash) (image.Blob, error) {
	if blob, copied := r.blobs[digest]; copied {
		return blob, nil
	}
	blob, err := r.bench.Write(func(w io.Writer) error {
		return copyFile(io.MultiWriter(w, r.bench.Meter), r.bench.Dir.FS(), dataPath(digest))
	})
	if err == nil && blob.Digest != digest.String() {
		err = fmt.Errorf("blob %s is corrupt: its checksum is %s", digest, blob.Digest)
	}
	r.blobs[digest] = blob
	return blob, err
}
