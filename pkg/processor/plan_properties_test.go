package processor

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const hostsInWorld = 8

var (
	anyRole       = []clusterfile.Role{"", worker, master}
	interruptions = map[string]condition{
		"bootstrapped": bootstrapped, "left as a learner": leftAsLearner, "almost joined": almostJoined,
		"cordoned": cordoned, "leaving": leaving, "almost gone": almostGone, "behind": behind,
	}
	mishaps = map[string]condition{
		"dead": dead, "reinstalled": reinstalled, "key changed": keyChanged, "refuses SSH": refusesSSH, "drops SSH": dropsSSH,
		"stopped": stopped, "API crashes": apiCrashes, "Node deleted": nodeDeleted, "vote removed": voteRemoved, "another cluster's": ofAnotherCluster,
	}
)

// drawRoles gives a host its present role more often than not, so that small changes are common.
func drawRoles(t *rapid.T, label string, w *world) (masters, workers hosts) {
	for n := 1; n <= hostsInWorld; n++ {
		role := w.host(n).role()
		if w.record.Phase == "" || rapid.IntRange(0, 2).Draw(t, fmt.Sprint(label, ": change ", n)) == 2 {
			role = rapid.SampledFrom(anyRole).Draw(t, fmt.Sprint(label, ": role of ", n))
		}
		if role == master || (n == hostsInWorld && len(masters) == 0) {
			masters = append(masters, n)
		} else if role == worker {
			workers = append(workers, n)
		}
	}
	return masters, workers
}

func drawCommand(t *rapid.T, w *world) command {
	verb := rapid.SampledFrom([]string{"apply", "apply", "add", "delete"}).Draw(t, "verb")
	masters, workers := drawRoles(t, verb, w)
	if verb == "apply" || w.record.Phase == "" {
		return apply(masters, workers)
	}
	named := rapid.SliceOfNDistinct(rapid.IntRange(1, hostsInWorld), 1, 3, rapid.ID).Draw(t, "named")
	if verb == "delete" {
		return remove(named...)
	}
	asMasters := rapid.IntRange(0, len(named)).Draw(t, "masters among them")
	return add(named[:asMasters], named[asMasters:])
}

func drawSoundWorld(t *rapid.T) *world {
	w := blankHosts(hostsInWorld)
	if rapid.IntRange(0, 9).Draw(t, "blank") == 9 {
		return w
	}
	w = cluster(drawRoles(t, "cluster", w))
	w.machines = append(w.machines, blankHosts(hostsInWorld).machines[min(len(w.machines), hostsInWorld):]...)[:hostsInWorld]
	return w
}

func drawConditions(t *rapid.T, w *world, conditions map[string]condition, applies func(*machine) bool) {
	for _, n := range rapid.SliceOfNDistinct(rapid.IntRange(1, hostsInWorld), 0, 3, rapid.ID).Draw(t, "hosts") {
		if applies(w.host(n)) {
			w.with(conditions[rapid.SampledFrom(slices.Sorted(maps.Keys(conditions))).Draw(t, fmt.Sprint("condition of ", n))], n)
		}
	}
}

// drawWorld is a cluster with interrupted work, some of it from a command that really ran, and then mishaps.
func drawWorld(t *rapid.T) *world {
	w := drawSoundWorld(t)
	drawConditions(t, w, interruptions, func(m *machine) bool { return m.installed })
	if rapid.Bool().Draw(t, "an earlier command was cut off") {
		earlier := simulate(t, w, rapid.Uint64().Draw(t, "its order"))
		if earlier.run(drawCommand(t, w)); len(earlier.cuts) > 0 {
			w = earlier.cuts[rapid.IntRange(0, len(earlier.cuts)-1).Draw(t, "after operation")]
		}
	}
	drawConditions(t, w, mishaps, func(*machine) bool { return w.record.Phase == state.Formed })
	return w
}

// overlooked is a host that the last run had no cause to contact.
func (s *simulation) overlooked(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && uncontacted(s.session.hosts[ip])
}

// requireConverged wants an empty plan. Unless the run must see all, it may leave an overlooked worker to the next.
func requireConverged(s *simulation, c command, seesAll bool) {
	s.Helper()
	if !seesAll && len(s.session.contacted()) < len(s.session.hosts) {
		for _, change := range s.look(c).decide().plan.Changes {
			s.require(s.overlooked(change.Host), "%v was left undone", change)
		}
		if len(s.run(c).Refusals) > 0 {
			return
		}
	}
	plan := s.look(c).decide().plan
	s.require(len(plan.Changes)+len(plan.Refusals) == 0, "the next plan is not empty: %s %s", changesOf(plan), refusalsOf(plan))
	for _, spec := range c.listed {
		m := s.at(spec.IP)
		s.require(!m.reachable() || m.crashes || (m.role() == spec.Role && m.reports(s.serving()) && (m.member == voter) == (spec.Role == master) && !m.node.cordoned),
			"%d is not a working %s", m.n, spec.Role)
	}
	listed := map[int]bool{}
	for _, spec := range c.listed {
		listed[number(spec.IP)] = true
	}
	for _, n := range s.where(func(m *machine) bool { return m.node.exists || m.member != noMember }) {
		s.require(listed[n] || (c.aimed && !slices.Contains(c.deleted, n)), "%d is still in the cluster", n)
	}
}

// requireResumable runs the command again from each state at which it may have been cut off.
func requireResumable(s *simulation, c command, seesAll bool) {
	s.Helper()
	for i, cut := range s.cuts {
		again := simulate(s.failer, cut, s.order.Uint64())
		again.trace = append(slices.Clone(s.trace), fmt.Sprintf("cut off after operation %d, and run again", i+1))
		refusals := again.run(c).Refusals
		for _, refusal := range refusals {
			again.require(!seesAll && s.overlooked(refusal.Host), "it is refused")
		}
		if len(refusals) == 0 {
			requireConverged(again, c, seesAll)
		}
	}
}

// The simulation checks each state for quorum, an API server, the voters' data and the workers' balancers.
func TestAnAcceptedPlanIsSafeThroughoutAndLeavesAnEmptyOne(t *testing.T) {
	drawn, accepted := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		c, s := drawCommand(t, w), simulate(t, w, rapid.Uint64().Draw(t, "order"))
		drawn++
		if plan := s.run(c); len(plan.Refusals) == 0 {
			accepted++
			requireConverged(s, c, false)
		}
	})
	t.Logf("%d of %d plans were accepted", accepted, drawn)
	if accepted < drawn/3 {
		t.Error("so few show too little")
	}
}

func TestAPlanCutOffAfterAnyOperationConvergesWhenRunAgain(t *testing.T) {
	cuts := 0
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		c, s := drawCommand(t, w), simulate(t, w, rapid.Uint64().Draw(t, "order"))
		if plan := s.run(c); len(plan.Refusals) == 0 {
			cuts += len(s.cuts)
			requireResumable(s, c, false)
		}
	})
	t.Logf("%d cuts", cuts)
}

func TestSoundHostsCanTakeAnyShapeInOneApplyAndResumeInOneMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawSoundWorld(t)
		c, s := apply(drawRoles(t, "file", w)), simulate(t, w, rapid.Uint64().Draw(t, "order"))
		s.require(len(s.run(c).Refusals) == 0, "it is refused")
		requireConverged(s, c, true)
		if len(s.cuts) > 0 {
			s.cuts = []*world{s.cuts[rapid.IntRange(0, len(s.cuts)-1).Draw(t, "cut")]}
			requireResumable(s, c, true)
		}
	})
}
