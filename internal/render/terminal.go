package render

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/slipway-k8s/slipway/pkg/processor"
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Terminal keeps one line for each host up to date.
type Terminal struct {
	out     io.Writer
	display *mpb.Progress
	rows    map[string]*row
}

type row struct {
	bar   *mpb.Bar
	state atomic.Pointer[rowState]
}

type rowState struct {
	last    processor.Event
	started time.Time
}

// NewTerminal draws nothing until a step starts.
func NewTerminal(out io.Writer) *Terminal { return &Terminal{out: out} }

// Show updates a host's line, or writes above the lines.
func (t *Terminal) Show(event processor.Event) {
	// A question may follow the plan, and must not be drawn over.
	if event.Type == processor.EventPlan {
		t.Close()
	}
	var prose bytes.Buffer
	switch {
	case !showProse(&prose, event):
		t.update(event)
	case t.display != nil:
		_, _ = t.display.Write(prose.Bytes())
	default:
		_, _ = t.out.Write(prose.Bytes())
	}
}

func (t *Terminal) update(event processor.Event) {
	if t.display == nil {
		t.display, t.rows = mpb.New(mpb.WithOutput(t.out), mpb.WithAutoRefresh()), map[string]*row{}
	}
	r := t.rows[event.Host]
	state := rowState{last: event, started: event.Time}
	if r == nil {
		r = &row{}
		r.state.Store(&state)
		r.bar = t.display.New(0, mpb.NopStyle(), mpb.PrependDecorators(decor.Any(func(decor.Statistics) string { return r.state.Load().text() })))
		t.rows[event.Host] = r
		return
	}
	if event.Type != processor.EventStart {
		state.started = r.state.Load().started
	}
	r.state.Store(&state)
}

func (s *rowState) text() string {
	mark, elapsed := '✓', ""
	switch s.last.Type {
	case processor.EventDone:
	case processor.EventFailed:
		mark = '✗'
	default:
		running := time.Since(s.started)
		mark, elapsed = spinner[int(running/(150*time.Millisecond))%len(spinner)], fmt.Sprintf(" (%.0fs)", running.Seconds())
	}
	return fmt.Sprintf("%c %-15s  %s%s", mark, subject(s.last), describe(s.last), elapsed)
}

// Close leaves the lines on the screen as they ended.
func (t *Terminal) Close() {
	if t.display == nil {
		return
	}
	for _, r := range t.rows {
		r.bar.Abort(false)
	}
	t.display.Wait()
	t.display = nil
}
