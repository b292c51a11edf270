package image

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// Entry is one name and architecture in the store.
type Entry struct {
	Name   string `json:"name"`
	Arch   string `json:"arch"`
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

// Progress is told of one transfer at a time. A total of 0 is unknown.
type Progress = func(name string, done, total int64)

// storedName spells a name in full. sealos calls what it builds localhost/NAME, and finds it as NAME.
func storedName(name string) (string, error) {
	full, err := QualifiedName(strings.TrimPrefix(strings.TrimPrefix(name, "docker://"), "localhost/"))
	if err != nil {
		return "", fault.BadInput("%q is not an image name such as labring/helm:v3.8.2", name)
	}
	return full, nil
}

func nameOf(entry v1.Descriptor) string { return entry.Annotations[refNameAnnotation] }

// isOwnFormat tells Slipway's Kubernetes images and bundles from the ordinary OCI images.
func isOwnFormat(entry v1.Descriptor) bool {
	_, own := entry.Annotations[inputsAnnotation]
	return own
}

// named returns the entries of a name, one for each architecture. The start of a digest stands for its first name.
func (s *Store) named(name string) ([]v1.Descriptor, error) {
	full, err := storedName(name)
	if err != nil {
		return nil, err
	}
	entries, err := s.readIndex()
	if i := slices.IndexFunc(entries, func(entry v1.Descriptor) bool { return len(name) >= 12 && strings.HasPrefix(entry.Digest.Hex, name) }); i >= 0 {
		full = nameOf(entries[i])
	}
	entries = slices.DeleteFunc(entries, func(entry v1.Descriptor) bool { return nameOf(entry) != full && nameOf(entry) != name })
	if err == nil && len(entries) == 0 {
		err = fault.BadInput("%s is %w", name, ErrNotFound)
	}
	return entries, err
}

// Variants returns an ordinary image for each architecture that the store has of it.
func (s *Store) Variants(name string) (map[string]v1.Image, error) {
	entries, err := s.named(name)
	variants := map[string]v1.Image{}
	for _, entry := range entries {
		if isOwnFormat(entry) {
			return nil, fault.BadInput("%s is in Slipway's own format, which is built with `slipway image` and not copied", name)
		}
		if variants[entry.Platform.Architecture], err = layout.Path(s.dir).Image(entry.Digest); err != nil {
			return nil, err
		}
	}
	return variants, err
}

// Named returns an ordinary image, or an error that matches ErrNotFound.
func (s *Store) Named(name, arch string) (v1.Image, error) {
	variants, err := s.Variants(name)
	if err == nil && variants[arch] == nil {
		err = fault.BadInput("%s for %s is %w", name, arch, ErrNotFound)
	}
	return variants[arch], err
}

// Put verifies an image and stores it, in place of any of that name and architecture.
func (s *Store) Put(ctx context.Context, name, arch string, content v1.Image, progress Progress) (*Entry, error) {
	return s.put(ctx, namedImage{name: name, image: content}, arch, progress)
}

func (s *Store) put(ctx context.Context, found namedImage, arch string, progress Progress) (*Entry, error) {
	full, err := storedName(found.name)
	if err != nil {
		return nil, err
	}
	// A digest in the name may be that of a list of architectures.
	found.name, _, _ = strings.Cut(found.name, "@")
	return runBuild(ctx, s, "store "+found.name, arch, progress, func(shop workshop) (*Entry, error) {
		staged, err := (&bundleBuild{workshop: shop}).stageImage(ctx, found)
		if err != nil {
			return nil, err
		}
		entry := descriptorOf(staged)
		entry.Platform, entry.Annotations = &v1.Platform{OS: "linux", Architecture: arch}, map[string]string{refNameAnnotation: full}
		if err := shop.area.commit(entry); err != nil {
			return nil, err
		}
		return s.describe(entry)
	})
}

// List leaves out what is derived from other entries.
func (s *Store) List() ([]Entry, error) {
	entries, err := s.readIndex()
	list := []Entry{}
	for _, entry := range slices.DeleteFunc(entries, isDerived) {
		described, err := s.describe(entry)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", nameOf(entry), err)
		}
		list = append(list, *described)
	}
	slices.SortFunc(list, func(a, b Entry) int { return strings.Compare(a.Name+" "+a.Arch, b.Name+" "+b.Arch) })
	return list, err
}

// Has returns an error that matches ErrNotFound for a name that is not in the store.
func (s *Store) Has(name string) error {
	_, err := s.named(name)
	return err
}

// Describe gives the entry of an ordinary image.
func (s *Store) Describe(name, arch string) (*Entry, error) {
	if _, err := s.Named(name, arch); err != nil {
		return nil, err
	}
	entries, err := s.named(name)
	i := slices.IndexFunc(entries, func(entry v1.Descriptor) bool { return entry.Platform.Architecture == arch })
	if i < 0 {
		return nil, cmp.Or(err, ErrNotFound)
	}
	return s.describe(entries[i])
}

func (s *Store) describe(entry v1.Descriptor) (*Entry, error) {
	manifest, err := readJSONBlob[v1.Manifest](s, entry.Digest)
	if err != nil {
		return nil, err
	}
	described := &Entry{Name: nameOf(entry), Arch: entry.Platform.Architecture, Digest: entry.Digest.String()}
	for _, layer := range distinctLayers(manifest) {
		described.Size += layer.Size
	}
	return described, nil
}

// Tag gives an ordinary image another name.
func (s *Store) Tag(name, newName string) error {
	full, err := storedName(newName)
	if err != nil {
		return err
	}
	if _, err := s.Variants(name); err != nil {
		return err
	}
	return s.locked(func() error {
		tagged, err := s.named(name)
		if err != nil {
			return err
		}
		entries, err := s.readIndex()
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(old v1.Descriptor) bool { return nameOf(old) == full })
		for _, entry := range tagged {
			entry.Annotations = maps.Clone(entry.Annotations)
			entry.Annotations[refNameAnnotation] = full
			entries = append(entries, entry)
		}
		return s.writeIndex(entries)
	})
}
