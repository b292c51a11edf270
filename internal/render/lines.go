package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/slipway-k8s/slipway/pkg/processor"
)

// Progress shows a run's events.
type Progress interface {
	Show(processor.Event)
	// Close ends the display, so that other output can follow.
	Close()
}

// JSON writes each event as one line.
type JSON struct{ Out io.Writer }

// Show writes the event.
func (j JSON) Show(event processor.Event) { JSONLine(j.Out, event) }

// JSONLine writes a value as one line.
func JSONLine[T any](out io.Writer, value T) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
}

// Close has nothing to end.
func (JSON) Close() {}

// A pipe gets a byte count this often, and at the end.
const byteCountInterval = 5 * time.Second

// Lines writes plain lines, for a pipe or a log.
type Lines struct {
	out     io.Writer
	start   time.Time
	printed map[string]time.Time
}

// NewLines starts the clock that each line shows.
func NewLines(out io.Writer) *Lines {
	return &Lines{out: out, start: time.Now(), printed: map[string]time.Time{}}
}

// Show writes the event.
func (l *Lines) Show(event processor.Event) {
	if showProse(l.out, event) {
		return
	}
	partWay := event.Type == processor.EventProgress && event.Bytes != event.Total
	if partWay && event.Time.Sub(l.printed[event.Host]) < byteCountInterval {
		return
	}
	l.printed[event.Host] = event.Time
	fmt.Fprintf(l.out, "%6.1fs  %-15s  %s\n", event.Time.Sub(l.start).Seconds(), subject(event), describe(event))
}

// Close has nothing to end.
func (*Lines) Close() {}

// showProse writes the events that are not about a step.
func showProse(out io.Writer, event processor.Event) bool {
	switch event.Type {
	case processor.EventPlan:
		Plan(out, event.Plan)
	case processor.EventNote:
		fmt.Fprintln(out, "note:", event.Message)
	default:
		return false
	}
	return true
}

func subject(event processor.Event) string { return cmp.Or(event.Host, "cluster") }

// describe gives no cause for a failure, as the run's error does.
func describe(event processor.Event) string {
	switch {
	case event.Type == processor.EventProgress && event.Total > 0:
		return fmt.Sprintf("%s: %s of %s", event.Step, humanize.Bytes(uint64(event.Bytes)), humanize.Bytes(uint64(event.Total)))
	case event.Type == processor.EventProgress:
		return fmt.Sprintf("%s: %s", event.Step, humanize.Bytes(uint64(event.Bytes)))
	case event.Type == processor.EventStart:
		return event.Step
	default:
		return fmt.Sprintf("%s %s (%.1fs)", event.Step, event.Type, event.Seconds)
	}
}

// Notes shows only the notes, for a verb that reads.
func Notes(out io.Writer) func(processor.Event) {
	return func(event processor.Event) { showProse(out, event) }
}
