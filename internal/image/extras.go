package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// namedImage is a container image in a user's archive.
type namedImage struct {
	name  string
	image v1.Image
	// loose means that the archive is Docker's, which has layers and a config but no manifest to keep.
	loose bool
}

// addArchive appends every named image of an archive.
func (b *build) addArchive(ctx context.Context, containers []container, file string) ([]container, error) {
	images, err := b.readArchive(ctx, file)
	if err != nil {
		return nil, err
	}
	for _, found := range images {
		if slices.ContainsFunc(containers, func(c container) bool { return c.fullName == found.name }) {
			return nil, fmt.Errorf("the image already has a %s", found.name)
		}
		containers = append(containers, container{
			layerName: strings.NewReplacer("/", "_", ":", "_").Replace(found.name),
			fullName:  found.name,
			load:      func(context.Context) (v1.Image, error) { return found.image, nil },
		})
	}
	return containers, nil
}

// readArchive finds the named images of an OCI or Docker archive, under their full names.
func (w workshop) readArchive(ctx context.Context, file string) ([]namedImage, error) {
	images, err := w.readOCIArchive(ctx, file)
	if errors.Is(err, errNoIndex) {
		images, err = readDockerArchive(ctx, file)
	}
	if err != nil {
		return nil, err
	}
	if len(images) == 0 {
		return nil, errors.New("it holds no image with a name: save the image by its name, not its ID")
	}
	for i := range images {
		if images[i].name, err = QualifiedName(images[i].name); err != nil {
			return nil, err
		}
	}
	return images, nil
}

// QualifiedName spells a name as the kubelet asks containerd for it: busybox is docker.io/library/busybox:latest.
func QualifiedName(short string) (string, error) {
	ref, err := name.ParseReference(short)
	if err != nil {
		return "", err
	}
	if rest, ok := strings.CutPrefix(ref.Name(), name.DefaultRegistry+"/"); ok {
		return "docker.io/" + rest, nil
	}
	return ref.Name(), nil
}

func readDockerArchive(ctx context.Context, file string) (images []namedImage, err error) {
	open := func() (io.ReadCloser, error) { return os.Open(file) }
	manifest, err := tarball.LoadManifest(open)
	if err != nil {
		return nil, fmt.Errorf("not an OCI or Docker image archive: %w", err)
	}
	for _, entry := range manifest {
		for _, repoTag := range entry.RepoTags {
			tag, err := name.NewTag(repoTag)
			if err != nil {
				return nil, err
			}
			image, err := tarball.Image(open, &tag)
			if err == nil {
				err = verifyDiffIDs(ctx, image)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", repoTag, err)
			}
			images = append(images, namedImage{name: repoTag, image: image, loose: true})
		}
	}
	return images, nil
}

// verifyDiffIDs checks the layers against the image's config, the only checksums that a Docker archive has.
func verifyDiffIDs(ctx context.Context, image v1.Image) error {
	config, err := image.ConfigFile()
	if err != nil {
		return err
	}
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	if len(layers) != len(config.RootFS.DiffIDs) {
		return fmt.Errorf("it has %d layers, but its config lists %d", len(layers), len(config.RootFS.DiffIDs))
	}
	for i, layer := range layers {
		content, err := layer.Uncompressed()
		if err != nil {
			return err
		}
		err = copyVerified(unreported(ctx), content, config.RootFS.DiffIDs[i])
		content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
