package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// stallGuard ends a request that delivers nothing for a while. A slow one may take as long as it needs.
type stallGuard struct {
	patience time.Duration
	through  http.RoundTripper
}

func (g stallGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(g.patience, func() { cancel(fmt.Errorf("the download stalled: nothing arrived for %s", g.patience)) })
	response, err := g.through.RoundTrip(request.WithContext(ctx))
	timer.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, explain(ctx, err)
	}
	response.Body = &guardedBody{response.Body, ctx, cancel, timer, g.patience}
	return response, nil
}

type guardedBody struct {
	io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
}

// Read runs the timer only while it waits, so that a slow disk is not taken for a stalled server.
func (b *guardedBody) Read(data []byte) (int, error) {
	b.timer.Reset(b.patience)
	defer b.timer.Stop()
	n, err := b.ReadCloser.Read(data)
	return n, explain(b.ctx, err)
}

func (b *guardedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// explain replaces the bare "context canceled" that HTTP/2 gives with the cause.
func explain(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return context.Cause(ctx)
	}
	return err
}
