package processor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

const (
	hostsAtOnce      = 64
	progressInterval = 100 * time.Millisecond
)

// step is one line of a pipeline. It runs once for each of its hosts, or once for the cluster.
type step struct {
	name  string
	tasks []*task
	do    func(context.Context, *task) error
	limit int
	// A task waits for its own host's task in each of sameHost, and for every task in whole.
	sameHost, whole []*step
	outcome         *error
}

// task is a step on one host. The host is nil in a cluster-wide step.
type task struct {
	host      *checker.Host
	progress  func(bytes, total int64)
	ended     chan struct{}
	succeeded bool
}

func perHost(name string, hosts []*checker.Host, do func(context.Context, *task) error) *step {
	s := &step{name: name, do: do, limit: hostsAtOnce}
	for _, host := range hosts {
		s.tasks = append(s.tasks, &task{host: host, ended: make(chan struct{})})
	}
	return s
}

func once(name string, do func(context.Context, *task) error) *step {
	return perHost(name, []*checker.Host{nil}, do)
}

// after makes each host wait only for itself in the given steps.
func (s *step) after(steps ...*step) *step {
	s.sameHost = append(s.sameHost, steps...)
	return s
}

// afterAll is a barrier.
func (s *step) afterAll(steps ...*step) *step {
	s.whole = append(s.whole, steps...)
	return s
}

// afterAllIf is a barrier that only some clusters need.
func (s *step) afterAllIf(needed bool, steps ...*step) *step {
	if needed {
		return s.afterAll(steps...)
	}
	return s
}

// oneAtATime keeps the order of the hosts, and stops at the first host that fails.
func (s *step) oneAtATime() *step {
	s.limit = 1
	return s
}

// when drops a step that has nothing to do. The steps after it wait for what it would have waited for.
func (s *step) when(needed bool) *step {
	if !needed {
		s.tasks = nil
	}
	return s
}

// failingInto has a cluster-wide step leave its error there, and count as a success.
func (s *step) failingInto(outcome *error) *step {
	s.outcome = outcome
	return s
}

// pipeline lists each step after those that it waits for.
type pipeline []*step

func (p pipeline) names() []string {
	var names []string
	for _, s := range p {
		if len(s.tasks) > 0 {
			names = append(names, s.name)
		}
	}
	return slices.Compact(names)
}

// run lets every task go as soon as it can. A failure stops only what waits for it, and all are reported.
func (p pipeline) run(ctx context.Context, emit func(Event)) error {
	states := map[*step]*stepState{}
	var steps errgroup.Group
	for _, s := range p {
		state := newStepState(s, states)
		states[s] = state
		steps.Go(func() error {
			state.run(ctx, emit)
			return nil
		})
	}
	_ = steps.Wait()
	var failures []error
	for _, s := range p {
		failures = append(failures, states[s].failures...)
	}
	if ctx.Err() != nil {
		failures = append(failures, fmt.Errorf("stopped before the end: %w", context.Cause(ctx)))
	}
	return errors.Join(failures...)
}

type stepState struct {
	*step
	sameHost, whole []*stepState
	byHost          map[netip.Addr]*task
	failures        []error
	ended           chan struct{}
	succeeded       bool
}

func newStepState(s *step, earlier map[*step]*stepState) *stepState {
	state := &stepState{step: s, byHost: map[netip.Addr]*task{}, failures: make([]error, len(s.tasks)), ended: make(chan struct{})}
	for _, other := range s.sameHost {
		state.sameHost = append(state.sameHost, earlier[other])
		if len(other.tasks) == 0 {
			state.sameHost = append(state.sameHost, earlier[other].sameHost...)
			state.whole = append(state.whole, earlier[other].whole...)
		}
	}
	for _, other := range s.whole {
		state.whole = append(state.whole, earlier[other])
	}
	for _, t := range s.tasks {
		if t.host != nil {
			state.byHost[t.host.IP] = t
		}
	}
	return state
}

func (s *stepState) run(ctx context.Context, emit func(Event)) {
	defer close(s.ended)
	open := true
	for _, other := range s.whole {
		<-other.ended
		open = open && other.succeeded
	}
	// A task takes up none of the limit while it waits, or slow hosts would hold up those that are ready.
	var waiting sync.WaitGroup
	var running errgroup.Group
	running.SetLimit(s.limit)
	for i, t := range s.tasks {
		waiting.Go(func() {
			if !open || !s.isReady(i) {
				close(t.ended)
				return
			}
			running.Go(func() error {
				defer close(t.ended)
				if ctx.Err() != nil {
					return nil
				}
				err := narrate(ctx, s.name, t, s.do, emit)
				if s.outcome != nil && ctx.Err() == nil {
					*s.outcome, err = fault.PartWay(err), nil
				}
				// What fails once the run is cancelled only echoes that.
				if t.succeeded = err == nil; ctx.Err() == nil {
					s.failures[i] = err
				}
				return nil
			})
		})
	}
	waiting.Wait()
	_ = running.Wait()
	s.succeeded = open && !slices.ContainsFunc(s.tasks, func(t *task) bool { return !t.succeeded })
}

// isReady waits for the tasks that come before task i, and reports whether they all succeeded.
func (s *stepState) isReady(i int) bool {
	if s.limit == 1 && i > 0 && !s.tasks[i-1].await() {
		return false
	}
	for _, other := range s.sameHost {
		if earlier := other.byHost[s.tasks[i].host.IP]; earlier != nil && !earlier.await() {
			return false
		}
	}
	return true
}

func (t *task) await() bool {
	<-t.ended
	return t.succeeded
}

// narrate reports a task, so that a step only has to do its work.
func narrate(ctx context.Context, name string, t *task, do func(context.Context, *task) error, emit func(Event)) error {
	where, host := name, ""
	if t.host != nil {
		host = t.host.IP.String()
		where += " on " + host
	}
	var reported time.Time
	t.progress = func(bytes, total int64) {
		if bytes == total || time.Since(reported) >= progressInterval {
			reported = time.Now()
			emit(Event{Type: EventProgress, Step: name, Host: host, Bytes: bytes, Total: total})
		}
	}
	start := time.Now()
	emit(Event{Type: EventStart, Step: name, Host: host})
	err := do(ctx, t)
	end := Event{Type: EventDone, Step: name, Host: host, Seconds: time.Since(start).Round(time.Millisecond).Seconds()}
	if err != nil {
		end.Type, end.Message = EventFailed, err.Error()
		err = fmt.Errorf("%s: %w", where, err)
	}
	emit(end)
	return err
}
