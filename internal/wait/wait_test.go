package wait

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

var (
	minute    = Limit{Duration: time.Minute, Flag: "--timeout"}
	errNotYet = errors.New("not yet")
)

func TestAWaitEndsWhenAndAsItShould(t *testing.T) {
	stuck := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	for name, c := range map[string]struct {
		limit Limit
		holds func(ctx context.Context, attempt int) error
		took  time.Duration
		want  string
	}{
		"condition holds": {minute, func(context.Context, int) error { return nil }, 0, ""},
		"limit passes": {minute, func(context.Context, int) error { return errNotYet },
			time.Minute, "waiting for etcd: timed out after 1m0s (see --timeout): not yet"},
		"limit has no flag": {Limit{Duration: time.Second}, func(context.Context, int) error { return errNotYet },
			time.Second, "waiting for etcd: timed out after 1s: not yet"},
		"no hope": {minute, func(context.Context, int) error { return GiveUp(errNotYet) }, 0, "waiting for etcd: not yet"},
		"first attempt is stuck": {minute, func(ctx context.Context, attempt int) error {
			if attempt == 1 {
				return stuck(ctx)
			}
			return nil
		}, attemptLimit + firstInterval, ""},
		"limit cuts an attempt short": {Limit{time.Second, "--timeout"}, func(ctx context.Context, attempt int) error {
			if attempt == 1 {
				return errNotYet
			}
			return stuck(ctx)
		}, time.Second, "waiting for etcd: timed out after 1s (see --timeout): not yet"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, attempt, got := time.Now(), 0, ""
				err := c.limit.For(t.Context(), "etcd", func(ctx context.Context) error { attempt++; return c.holds(ctx, attempt) })
				if err != nil {
					got = err.Error()
				}
				if got != c.want || time.Since(start) != c.took || (err != nil && !errors.Is(err, errNotYet)) {
					t.Errorf("got %q after %s, want %q after %s", got, time.Since(start), c.want, c.took)
				}
			})
		})
	}
}

func TestACancelledWaitGivesTheCause(t *testing.T) {
	interrupted := errors.New("interrupted")
	ctx, cancel := context.WithCancelCause(t.Context())
	err := minute.For(ctx, "etcd", func(context.Context) error { cancel(interrupted); return errNotYet })
	if !errors.Is(err, interrupted) {
		t.Errorf("got %v", err)
	}
}
