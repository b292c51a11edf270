//go:build linux

package lab

import (
	"context"
	"fmt"
	"time"
)

const (
	pollInterval = 20 * time.Millisecond
	// patience is generous because the machine may be busy, or emulated.
	patience = 3 * time.Minute
	// bootPatience covers an emulated VM on a busy machine.
	bootPatience = 10 * time.Minute
)

// poll calls done until it reports true or fails, or ctx ends.
func poll(ctx context.Context, done func() (bool, error)) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
	}
}

// waitFor is poll with a deadline.
func waitFor(ctx context.Context, condition string, done func() (bool, error)) error {
	return waitUpTo(ctx, patience, condition, done)
}

func waitUpTo(ctx context.Context, limit time.Duration, condition string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
	defer cancel()
	if err := poll(ctx, done); err != nil {
		return fmt.Errorf("waiting for %s: %w", condition, err)
	}
	return nil
}
