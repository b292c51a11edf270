package image

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const parallelJobs = 4

// workshop is the state that the parts of one build share, be it of an image or of a bundle.
type workshop struct {
	arch     string
	area     *staging
	progress *progress
}

// runBuild gives work a staging area, and sorts its failure into the user's, the disk's or the input's.
func runBuild[T any](ctx context.Context, s *Store, what, arch string, report func(string, int64, int64), work func(workshop) (*T, error)) (*T, error) {
	if _, ok := elfMachines[arch]; !ok {
		return nil, fault.BadInput("architecture %q is not supported: use amd64 or arm64", arch)
	}
	area, err := s.stage()
	if err != nil {
		return nil, err
	}
	defer area.discard()

	built, err := work(workshop{arch, area, &progress{report: report}})
	switch {
	case err == nil:
		return built, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, syscall.ENOSPC):
		return nil, fmt.Errorf("the image store is full: %w", err)
	default:
		return nil, fault.BadInput("cannot %s for %s: %w", what, arch, err)
	}
}
