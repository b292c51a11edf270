package processor

import (
	"slices"
	"strings"
	"testing"
)

// scenario is a command on a world. Changes and refusals are in the words of changesOf and refusalsOf.
type scenario struct {
	name    string
	world   *world
	command command
	// changes are not compared if the plan is refused.
	changes, refusals string
	// warning is part of one, with hosts by number. If it is empty, there must be none.
	warning string
	// contacted is compared if it is set.
	contacted hosts
}

// ha has the masters 1 to 3, the workers 4 and 5, and blank hosts from 6.
func ha() *world { return cluster(hosts{1, 2, 3}, hosts{4, 5}) }

func keepHA() command { return apply(hosts{1, 2, 3}, hosts{4, 5}) }

// check also carries out each plan that is accepted, and again from every point at which it can be cut off.
func check(t *testing.T, scenarios []scenario) {
	for _, want := range scenarios {
		t.Run(want.name, func(t *testing.T) {
			session := want.world.look(want.command)
			plan := session.decide().plan
			if got := refusalsOf(plan); got != want.refusals {
				t.Fatalf("refusals: %q, want %q (%v)", got, want.refusals, plan.Err())
			}
			if got := session.contacted(); want.contacted != nil && !slices.Equal(got, want.contacted) {
				t.Errorf("contacted %v, want %v", got, want.contacted)
			}
			if want.refusals != "" {
				return
			}
			if got := changesOf(plan); got != want.changes {
				t.Errorf("changes: %s\nwant:    %s", got, want.changes)
			}
			if got := short(strings.Join(plan.Warnings, "\n")); !strings.Contains(got, want.warning) || (want.warning == "" && got != "") {
				t.Errorf("warnings: %q, want %q", got, want.warning)
			}
			if removes := strings.Contains(want.changes, "remove"); plan.NeedsConfirmation != removes {
				t.Errorf("NeedsConfirmation is %t", plan.NeedsConfirmation)
			}
			s := simulate(t, want.world, 1)
			s.require(len(s.run(want.command).Refusals) == 0, "a later round is refused")
			requireConverged(s, want.command, false)
			requireResumable(s, want.command, false)
		})
	}
}

// cutOff is the first state of a run in which reached holds.
func cutOff(t *testing.T, w *world, c command, reached func(*world) bool) *world {
	t.Helper()
	s := simulate(t, w, 1)
	s.run(c)
	i := slices.IndexFunc(s.cuts, reached)
	s.require(i >= 0, "the run never reaches that state")
	return s.cuts[i]
}

func named(hostname string) condition { return func(_ *world, m *machine) { m.hostname = hostname } }
