// Package wait polls a named condition until a deadline.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	firstInterval = 50 * time.Millisecond
	lastInterval  = 400 * time.Millisecond
	// attemptLimit keeps one stuck request from using up the whole wait.
	attemptLimit = 15 * time.Second
)

// Limit is a time limit and the flag, if any, that sets it, so that an error can name the flag.
type Limit struct {
	Duration time.Duration
	Flag     string
}

// Context ends when the limit passes, with a cause that names the flag.
func (l Limit) Context(ctx context.Context) (context.Context, context.CancelFunc) {
	cause := fmt.Errorf("timed out after %s", l.Duration)
	if l.Flag != "" {
		cause = fmt.Errorf("%w (see %s)", cause, l.Flag)
	}
	return context.WithTimeoutCause(ctx, l.Duration, cause)
}

type hopeless struct{ error }

func (h hopeless) Unwrap() error { return h.error }

// GiveUp marks an error from a condition that more waiting cannot mend.
func GiveUp(err error) error { return hopeless{err} }

// For calls holds until it returns nil. A failure includes the last reason that it gave.
func (l Limit) For(ctx context.Context, what string, holds func(context.Context) error) error {
	ctx, cancel := l.Context(ctx)
	defer cancel()
	var reason error
	for interval := firstInterval; ; interval = min(2*interval, lastInterval) {
		attempt, endAttempt := context.WithTimeout(ctx, attemptLimit)
		err := holds(attempt)
		endAttempt()
		if err == nil {
			return nil
		}
		if _, final := errors.AsType[hopeless](err); final {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		if reason == nil || ctx.Err() == nil {
			reason = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w", what, context.Cause(ctx), reason)
		case <-time.After(interval):
		}
	}
}
