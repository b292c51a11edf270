package processor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/pkg/checker"
)

// rig holds each task, named like "join 2", until the test ends it.
type rig struct {
	t      *testing.T
	mutex  sync.Mutex
	held   map[string]chan error
	events []Event
	cancel context.CancelCauseFunc
	result chan error
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, held: map[string]chan error{}, result: make(chan error, 1)}
		test(r)
	})
}

func (r *rig) hold(name string) func(context.Context, *task) error {
	return func(ctx context.Context, t *task) error {
		key, outcome := readyTask{&step{name: name}, t}.String(), make(chan error)
		r.mutex.Lock()
		r.held[key] = outcome
		r.mutex.Unlock()
		select {
		case err := <-outcome:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *rig) once(name string) *step { return once(name, r.hold(name)) }

func (r *rig) perHost(name string, numbers ...int) *step {
	var on []*checker.Host
	for _, spec := range specs(nil, numbers) {
		on = append(on, &checker.Host{Host: spec})
	}
	return perHost(name, on, r.hold(name))
}

func (r *rig) start(steps ...*step) {
	var ctx context.Context
	ctx, r.cancel = context.WithCancelCause(r.t.Context())
	go func() {
		r.result <- pipeline(steps).run(ctx, func(event Event) {
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.events = append(r.events, event)
		})
	}()
	synctest.Wait()
}

func (r *rig) end(outcome error, keys ...string) {
	r.t.Helper()
	for _, key := range keys {
		r.mutex.Lock()
		held := r.held[key]
		delete(r.held, key)
		r.mutex.Unlock()
		if held == nil {
			r.t.Fatalf("%s is not running", key)
		}
		held <- outcome
		synctest.Wait()
	}
}

func (r *rig) running(want ...string) {
	r.t.Helper()
	if got := slices.Sorted(maps.Keys(r.held)); !slices.Equal(got, want) {
		r.t.Fatalf("running %q, want %q", got, want)
	}
}

func (r *rig) ended(want ...string) error {
	r.t.Helper()
	err, got := <-r.result, ""
	if err != nil {
		got = short(err.Error())
	}
	if got != strings.Join(want, "\n") {
		r.t.Errorf("the run ended with %q, want %q", got, want)
	}
	return err
}

var errDiskFull = errors.New("disk full")

func TestAHostWaitsOnlyForItself(t *testing.T) {
	withRig(t, func(r *rig) {
		bootstrap := r.perHost("bootstrap", 1, 2)
		r.start(bootstrap, r.perHost("join", 1, 2, 3).after(bootstrap))
		r.running("bootstrap 1", "bootstrap 2", "join 3")
		r.end(nil, "bootstrap 2")
		r.running("bootstrap 1", "join 2", "join 3")
		r.end(nil, "join 2", "join 3", "bootstrap 1", "join 1")
		_ = r.ended()
	})
}

func TestABarrierWaitsForEveryHost(t *testing.T) {
	withRig(t, func(r *rig) {
		join := r.perHost("join", 1, 2)
		r.start(join, r.once("verify").afterAll(join))
		r.end(nil, "join 2")
		r.running("join 1")
		r.end(nil, "join 1", "verify")
		_ = r.ended()
	})
}

func TestAFailureStopsOnlyItsDependantsAndAllAreReported(t *testing.T) {
	withRig(t, func(r *rig) {
		bootstrap := r.perHost("bootstrap", 1, 2, 3)
		join := r.perHost("join", 1, 2, 3).after(bootstrap)
		label := r.perHost("label", 1, 2, 3).after(join)
		r.start(bootstrap, join, label, r.once("verify").afterAll(label), r.once("record"))
		r.end(errDiskFull, "bootstrap 2", "record")
		r.end(nil, "bootstrap 1", "bootstrap 3", "join 3")
		r.end(errors.New("no API"), "join 1")
		r.running("label 3")
		r.end(nil, "label 3")
		r.running()
		if err := r.ended("bootstrap on 2: disk full", "join on 1: no API", "record: disk full"); !errors.Is(err, errDiskFull) {
			r.t.Error("the cause is lost")
		}
	})
}

func TestOneAtATimeKeepsItsOrderAndStopsAtAFailure(t *testing.T) {
	withRig(t, func(r *rig) {
		bootstrap := r.perHost("bootstrap", 1, 2, 3)
		r.start(bootstrap, r.perHost("join", 1, 2, 3).after(bootstrap).oneAtATime())
		r.end(nil, "bootstrap 3", "bootstrap 2")
		r.running("bootstrap 1")
		r.end(nil, "bootstrap 1")
		r.running("join 1")
		r.end(nil, "join 1")
		r.running("join 2")
		r.end(errDiskFull, "join 2")
		r.running()
		_ = r.ended("join on 2: disk full")
	})
}

func TestWhatAnEmptyStepWaitsForHoldsUpThoseAfterIt(t *testing.T) {
	for name, chain := range map[string]func(first, empty, last *step){
		"barriers":         func(first, empty, last *step) { last.afterAll(empty.afterAll(first)) },
		"a barrier first":  func(first, empty, last *step) { last.after(empty.afterAll(first)) },
		"the host's tasks": func(first, empty, last *step) { last.after(empty.after(first)) },
	} {
		for _, outcome := range []error{nil, errDiskFull} {
			t.Run(fmt.Sprint(name, "/", outcome), func(t *testing.T) {
				withRig(t, func(r *rig) {
					drain, empty, leave := r.perHost("drain", 1), r.perHost("sync", 1).when(false), r.perHost("leave", 1)
					chain(drain, empty, leave)
					r.start(drain, empty, leave)
					r.running("drain 1")
					if r.end(outcome, "drain 1"); outcome != nil {
						_ = r.ended("drain on 1: disk full")
						return
					}
					r.end(nil, "leave 1")
					_ = r.ended()
				})
			})
		}
	}
}

func TestCancellingStartsNothingMoreAndKeepsEarlierFailures(t *testing.T) {
	withRig(t, func(r *rig) {
		bootstrap := r.perHost("bootstrap", span(1, hostsAtOnce+5)...)
		r.start(bootstrap, r.once("record"), r.once("verify").afterAll(bootstrap))
		r.end(errDiskFull, "record")
		interrupted := errors.New("interrupted")
		r.cancel(interrupted)
		if err := r.ended("record: disk full", "stopped before the end: interrupted"); !errors.Is(err, interrupted) {
			r.t.Error("the cause is lost")
		}
		if len(r.held) != hostsAtOnce {
			r.t.Errorf("%d tasks started", len(r.held))
		}
	})
}

func TestAStepRunsOnALimitedNumberOfHosts(t *testing.T) {
	withRig(t, func(r *rig) {
		const count = hostsAtOnce + 10
		r.start(r.perHost("bootstrap", span(1, count)...))
		for left := count; left > 0; left-- {
			if len(r.held) != min(left, hostsAtOnce) {
				r.t.Fatalf("%d of %d hosts run", len(r.held), left)
			}
			r.end(nil, slices.Min(slices.Collect(maps.Keys(r.held))))
		}
		_ = r.ended()
	})
}

func TestHostsThatWaitTakeUpNoneOfTheLimit(t *testing.T) {
	withRig(t, func(r *rig) {
		slow := r.perHost("bootstrap", span(1, hostsAtOnce)...)
		r.start(slow, r.perHost("join", span(1, hostsAtOnce+1)...).after(slow))
		r.end(nil, fmt.Sprint("join ", hostsAtOnce+1))
		r.cancel(nil)
		_ = r.ended("stopped before the end: context canceled")
	})
}

func TestEventsFrameEachTaskAndThinOutItsProgress(t *testing.T) {
	withRig(t, func(r *rig) {
		upload := r.perHost("bootstrap", 1)
		upload.do = func(_ context.Context, t *task) error {
			t.progress(1, 5)
			t.progress(2, 5)
			time.Sleep(2 * time.Second) // on the bubble's clock
			t.progress(3, 5)
			t.progress(4, 5)
			t.progress(5, 5)
			return nil
		}
		verify := once("verify", func(context.Context, *task) error { return errDiskFull }).afterAll(upload)
		r.start(upload, verify, r.once("record").afterAll(verify))
		_ = r.ended("verify: disk full")
		const host = "192.168.0.1"
		want := []Event{
			{Type: EventStart, Step: "bootstrap", Host: host},
			{Type: EventProgress, Step: "bootstrap", Host: host, Bytes: 1, Total: 5},
			{Type: EventProgress, Step: "bootstrap", Host: host, Bytes: 3, Total: 5},
			{Type: EventProgress, Step: "bootstrap", Host: host, Bytes: 5, Total: 5},
			{Type: EventDone, Step: "bootstrap", Host: host, Seconds: 2},
			{Type: EventStart, Step: "verify"},
			{Type: EventFailed, Step: "verify", Message: "disk full"},
		}
		if diff := cmp.Diff(want, r.events); diff != "" {
			r.t.Error(diff)
		}
	})
}

func TestAPipelineNamesTheStepsThatHaveWork(t *testing.T) {
	r := &rig{}
	got := pipeline{r.perHost("join", 1), r.perHost("sync"), r.perHost("join", 2), r.once("drain").when(false), r.once("verify")}.names()
	if !slices.Equal(got, []string{"join", "verify"}) {
		t.Errorf("got %q", got)
	}
}
