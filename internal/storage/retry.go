package storage

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-k8s/slipway/internal/wait"
)

const noteInterval = 30 * time.Second

// Retry repeats a write until it succeeds, unless the server calls the object itself wrong.
func (s *Site) Retry(ctx context.Context, what string, write func(context.Context) error) error {
	return s.Wait.For(ctx, what, func(ctx context.Context) error {
		err := write(ctx)
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			return wait.GiveUp(err)
		}
		return err
	})
}

// AwaitMove waits for data to move, which may take any time as long as it advances. Left returns
// how much there is still to do, in any unit, with an error that describes it; a nil error ends the
// wait. It fails once that amount has not reached a new low for the length of Wait. A negative amount is unknown.
func (s *Site) AwaitMove(ctx context.Context, what string, left func(context.Context) (int64, error)) error {
	lowest, noted := int64(-1), time.Now()
	advanced := errors.New("advanced")
	for {
		err := s.Wait.For(ctx, what, func(ctx context.Context) error {
			amount, err := left(ctx)
			if err != nil && time.Since(noted) > noteInterval {
				noted = time.Now()
				s.Note("waiting for %s: %v", what, err)
			}
			if err != nil && amount >= 0 && (lowest < 0 || amount < lowest) {
				lowest = amount
				return wait.GiveUp(advanced)
			}
			return err
		})
		if !errors.Is(err, advanced) {
			return err
		}
	}
}
