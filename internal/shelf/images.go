package shelf

import (
	"context"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// Hold has a claimed master hold a sealos image, and serve the container images in it.
func (s Shelf) Hold(ctx context.Context, master *checker.Host, held sealos.Image) error {
	return s.give(ctx, []*checker.Host{master}, []image.Bundle{held.Content})
}

// Files reads a sealos image's text files.
func (s Shelf) Files(ctx context.Context, of sealos.Image) (sealos.Files, error) {
	blob, found := of.TextArchive()
	if !found {
		return sealos.Files{}, nil
	}
	archive, err := s.readBlob(ctx, blob)
	if err != nil {
		return sealos.Files{}, fmt.Errorf("the files of %s: %w", of.Name, err)
	}
	return sealos.ReadFiles(archive)
}
