package processor

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/state"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// simulation plays the real pipelines on a world, one operation at a time, in a random order
// that their dependencies allow. It fails the test at the first state that is not safe.
type simulation struct {
	failer
	*world
	order *rand.Rand
	// cuts are the world as each operation left it.
	cuts  []*world
	trace []string

	session *session
	work    *work
	stage   stage
}

func simulate(t failer, w *world, seed uint64) *simulation {
	return &simulation{failer: t, world: w.clone(), order: rand.New(rand.NewPCG(seed, 0))}
}

func (s *simulation) require(holds bool, format string, args ...any) {
	if !holds {
		s.Helper()
		s.Fatalf("%s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(s.trace, "\n"))
	}
}

// run carries out a command, and returns the last plan that it made.
func (s *simulation) run(c command) *Plan {
	for range maxRounds {
		s.session = s.look(c)
		s.work = s.session.decide()
		s.trace = append(s.trace, fmt.Sprintf("plan: %s %s", changesOf(s.work.plan), refusalsOf(s.work.plan)))
		if len(s.work.plan.Refusals) > 0 {
			return s.work.plan
		}
		s.play()
		if !s.work.partial {
			return s.work.plan
		}
	}
	s.require(false, "every plan is partial")
	return nil
}

func (s *simulation) play() {
	// A worker that SSH cannot reach is owed its masters too, unless it had missed a change before.
	inStep := s.where(func(m *machine) bool { return slices.Equal(m.balancer, s.voters().addresses()) })
	stages := s.work.stages
	for i, pipeline := range s.session.pipelines(s.work) {
		s.stage = stage{before: s.work.masters, after: s.work.masters}
		if i > 0 && i <= len(stages) {
			s.stage = stages[i-1]
		}
		left := map[*task][]func(){}
		for _, step := range pipeline {
			for _, t := range step.tasks {
				left[t] = s.operations(step.name, t.host)
			}
		}
		for len(left) > 0 {
			ready := readyTasks(pipeline, left)
			next := ready[s.order.IntN(len(ready))]
			s.operate(next.String(), left[next.task][0], inStep)
			if left[next.task] = left[next.task][1:]; len(left[next.task]) == 0 {
				delete(left, next.task)
			}
		}
	}
}

type readyTask struct {
	step *step
	task *task
}

func (r readyTask) String() string {
	if r.task.host == nil {
		return r.step.name
	}
	return fmt.Sprint(r.step.name, " ", number(r.task.host.IP))
}

func readyTasks(p pipeline, left map[*task][]func()) (ready []readyTask) {
	pending := func(t *task) bool { return left[t] != nil }
	barred, unfinished := map[*step]bool{}, map[*step]bool{}
	for _, s := range p {
		barred[s] = slices.ContainsFunc(s.whole, func(other *step) bool { return unfinished[other] })
		unfinished[s] = barred[s] || slices.ContainsFunc(s.tasks, pending)
		for i, t := range s.tasks {
			waits := slices.ContainsFunc(s.sameHost, func(other *step) bool {
				return slices.ContainsFunc(other.tasks, func(earlier *task) bool { return earlier.host == t.host && pending(earlier) })
			})
			if pending(t) && !barred[s] && !waits && (s.limit > 1 || i == 0 || !pending(s.tasks[i-1])) {
				ready = append(ready, readyTask{s, t})
			}
		}
	}
	return ready
}

func (s *simulation) operate(name string, operation func(), inStep hosts) {
	before := s.clone()
	s.trace = append(s.trace, name)
	operation()
	s.cuts = append(s.cuts, s.clone())
	if before.record.Phase != state.Formed {
		return
	}
	served, serving := before.serving(), s.serving()
	s.require(s.hasQuorum() || !before.hasQuorum(), "etcd lost its quorum")
	s.require(len(serving) > 0 || len(served) == 0, "no API server is left")
	for i := range s.machines {
		was, now := &before.machines[i], &s.machines[i]
		if now.member > was.member {
			s.require(len(before.votersDown()) == 0, "%d entered etcd while %v was down", now.n, before.votersDown())
		}
		if was.member == voter {
			s.require((now.etcd || !was.etcd) && (now.running() || !was.running()), "voter %d was stopped or wiped", now.n)
		}
		working := now.role() == worker && now.node.exists && !now.node.cordoned && now.stage != protocol.Leaving
		if working && (now.reachable() || slices.Contains(inStep, now.n)) {
			s.require(now.reports(serving) || !was.reports(served), "worker %d lost the last of its masters", now.n)
		}
	}
}

// changesOf gives "join 4 node, remove 1 master".
func changesOf(plan *Plan) string {
	var changes []string
	for _, change := range plan.Changes {
		changes = append(changes, fmt.Sprint(change.Action, " ", short(change.Host), " ", change.Role))
	}
	return strings.Join(changes, ", ")
}

// refusalsOf gives "quorum 4, lock".
func refusalsOf(plan *Plan) string {
	var refusals []string
	for _, refusal := range plan.Refusals {
		refusals = append(refusals, strings.TrimSpace(refusal.Check+" "+short(refusal.Host)))
	}
	return strings.Join(refusals, ", ")
}

func short(text string) string { return strings.ReplaceAll(text, "192.168.0.", "") }
