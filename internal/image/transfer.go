package image

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// Load stores the named images of an OCI or Docker archive.
func (s *Store) Load(ctx context.Context, file string, progress Progress) ([]Entry, error) {
	area, err := s.stage()
	if err != nil {
		return nil, err
	}
	defer area.discard()
	var images []namedImage
	plain, err := area.asPlainFile(ctx, file)
	if err == nil {
		images, err = workshop{area: area}.readArchive(ctx, plain)
	}
	if err != nil {
		return nil, fault.BadInput("%s: %w", file, cmp.Or(ctx.Err(), err))
	}
	var loaded []Entry
	for _, found := range images {
		config, err := found.image.ConfigFile()
		if err != nil {
			return loaded, fault.BadInput("%s: %s: %w", file, found.name, err)
		}
		entry, err := s.put(ctx, found, config.Architecture, progress)
		if err != nil {
			return loaded, err
		}
		loaded = append(loaded, *entry)
	}
	return loaded, nil
}

// asPlainFile copies an archive that is a pipe, or is named as compressed, since reading one takes several passes.
func (a *staging) asPlainFile(ctx context.Context, name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var content io.Reader = file
	if extension := strings.ToLower(filepath.Ext(name)); extension == ".gz" || extension == ".tgz" {
		if content, err = gzip.NewReader(file); err != nil {
			return "", err
		}
	} else if info, err := file.Stat(); err != nil || info.Mode().IsRegular() {
		return name, err
	}
	copied, err := a.copyToScratch(ctx, io.LimitReader(content, maxContainerSize+1))
	if copied.size > maxContainerSize {
		err = fmt.Errorf("it expands to more than %s", humanize.IBytes(maxContainerSize))
	}
	return copied.path, err
}

// SaveOCI writes every architecture of these images as one OCI archive.
func (s *Store) SaveOCI(w io.Writer, names []string) error {
	var entries []v1.Descriptor
	for _, name := range names {
		if _, err := s.Variants(name); err != nil {
			return err
		}
		more, err := s.named(name)
		if err != nil {
			return err
		}
		entries = append(entries, more...)
	}
	blobs, err := s.blobsOf(entries)
	if err != nil {
		return err
	}
	index, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: entries})
	archive := tar.NewWriter(w)
	if err = errors.Join(err, writeTarFile(archive, "oci-layout", []byte(layoutMarker)), writeTarFile(archive, "index.json", index)); err != nil {
		return err
	}
	for _, digest := range slices.SortedFunc(maps.Keys(blobs), func(a, b v1.Hash) int { return strings.Compare(a.Hex, b.Hex) }) {
		if err := s.archiveBlob(archive, digest); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (s *Store) archiveBlob(archive *tar.Writer, digest v1.Hash) error {
	file, err := s.OpenBlob(digest.String())
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: blobPath(digest), Mode: 0o644, Size: info.Size()}); err != nil {
		return err
	}
	return copyVerified(archive, file, digest)
}

// SaveDocker writes a Docker archive, which has room for one architecture of each image.
func (s *Store) SaveDocker(w io.Writer, names []string) error {
	images := map[name.Reference]v1.Image{}
	for _, given := range names {
		variants, err := s.Variants(given)
		if err != nil {
			return err
		}
		full, _ := storedName(given)
		tag, err := name.NewTag(full)
		if err != nil || len(variants) > 1 {
			return fault.BadInput("a Docker archive holds an image by its tag and for one architecture; save %s as an oci-archive", given)
		}
		images[tag] = slices.Collect(maps.Values(variants))[0]
	}
	return tarball.MultiRefWrite(images, w)
}
