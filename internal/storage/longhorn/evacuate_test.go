//go:build linux

package longhorn

import (
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
)

var evacuateScenarios = scenarios{
	"replicas move, whichever action a run was killed after":  interruptedEvacuation,
	"a joining node is assumed to have room":                  joiningNodeHasRoom,
	"copies that cannot move are losses, and the rest moves":  immovableCopies,
	"the last node has nowhere to put its copies":             lastNode,
	"a node that is down is no place for a copy":              downNodeIsNoPlace,
	"a dead node's spare replicas go, and its last ones stay": deadNode,
	"a stalled eviction names its volumes, and is taken back": stalledEviction,
	"a slow rebuild is awaited while it advances":             slowRebuild,
	"a change that Longhorn refuses for now is repeated":      refusedForNow,
	"a former node is kept while a volume is attached to it":  attachedToFormerNode,
}

func (w *world) addBudget(n int) {
	w.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: instance-manager-%d, namespace: %s},
  spec: {minAvailable: 1, selector: {matchLabels: {longhorn.io/component: instance-manager, longhorn.io/node: node-%[1]d}}}}`, n, w.namespace)
}

func (w *world) budgets() int {
	budgets, err := kube.Budgets.List(w.t.Context(), w.api, w.namespace, "")
	w.must(err)
	return len(budgets)
}

func threeToTwo(t *testing.T, w *world) {
	w.adopt(3)
	all := []int{1, 2, 3}
	w.add(claim{name: "db", on: all}, claim{name: "idle", on: all, detached: true, class: "other"}, claim{name: "new", on: all, blank: true}, claim{name: "away", on: []int{1}, class: "other"})
	w.addBudget(2)
	w.addBudget(3)
	w.set(3, leaving)
	mentions(t, storagetest.Details(w.converge(w.Sync)), "!lower")

	plan := w.converge(New(nil).Evacuate)
	mentions(t, storagetest.Details(plan), "lower 3 volumes to 2 replicas")
	mentions(t, plan.Claims, "[shop/db shop/idle shop/new]")
	mentions(t, plan.Budgets, "[longhorn-system/instance-manager-3]")
	w.expectVolume("db", "2: node-1 node-2")
	w.expectVolume("idle", "2: node-1 node-2")
	none(t, on("node-3", w.read().holdings))
	none(t, w.ask(w.Sync).Actions)
	mentions(t, w.budgets(), "2")

	w.remove(3)
	w.converge(w.Sync)
	w.expectCount(2)
	mentions(t, w.read().nodes, "!node-3")
}

func interruptedEvacuation(t *testing.T, w *world) {
	w.adopt(4)
	w.add(claim{name: "db", on: []int{2, 3, 4}}, claim{name: "lone", on: []int{4}, detached: true})
	w.set(3, leaving)
	w.set(4, leaving)
	for runs := 0; ; runs++ {
		plan := w.ask(w.Evacuate)
		none(t, plan.Losses)
		if len(plan.Actions) == 0 {
			break
		}
		if runs > 5 {
			t.Fatalf("still %q", storagetest.Details(plan))
		}
		w.must(plan.Actions[0].Do(t.Context()))
	}
	w.expectVolume("db", "2: node-1 node-2")
	w.expectVolume("lone", "1: node-1")
}

func joiningNodeHasRoom(t *testing.T, w *world) {
	w.change(func() { w.quirks.capacity["node-2"] = 5 * gib })
	w.adopt(1)
	w.add(claim{name: "db", on: []int{1}})
	w.set(1, leaving)
	for name, loses := range map[string]bool{"node-2": false, "node-1": true} { // under its own name, a host joins only after it has left
		planned := *w.site
		planned.Planned = true
		planned.Nodes = append(slices.Clone(planned.Nodes), storage.Node{Name: name, Ready: true, Joining: true})
		if losses := storagetest.Ask(t, &planned, w.Evacuate).Losses; (len(losses) > 0) != loses {
			t.Errorf("with %s joining: %+v", name, losses)
		}
	}
	w.join(2)
	w.round()
	mentions(t, w.ask(w.Evacuate).Losses, "pv-db (claim shop/db), and no other node can take it")
}

func immovableCopies(t *testing.T, w *world) {
	w.change(func() { w.quirks.capacity["node-2"] = 15 * gib })
	w.adopt(3)
	w.add(claim{name: "fits", on: []int{1, 3}}, claim{name: "large", on: []int{1, 3}}, claim{name: "pinned", on: []int{3}, pinned: true}, claim{name: "standby", on: []int{3}, pinned: true})
	w.addBudget(3)
	w.set(3, leaving)
	w.change(func() { w.site.Moved = []string{"shop/standby"} })
	plan := w.ask(w.Evacuate)
	mentions(t, plan.Losses, "192.0.2.3", "pv-pinned (claim shop/pinned), which is strict-local", "lack room for all replicas of Longhorn volume pv-large", "!pv-fits", "!standby")
	mentions(t, plan.Claims, "!standby")

	w.must(w.do(plan))
	w.expectVolume("fits", "2: node-1 node-2")
	w.expectVolume("pinned", "1: node-3")
	mentions(t, w.budgets(), "0")
	none(t, w.ask(w.Evacuate).Actions)
}

func lastNode(t *testing.T, w *world) {
	w.adopt(1)
	w.add(claim{name: "db", on: []int{1}}, claim{name: "new", on: []int{1}, blank: true})
	w.set(1, leaving)
	plan := w.ask(w.Evacuate)
	mentions(t, plan.Losses, "last usable copy of Longhorn volume pv-db", "!pv-new")
	w.must(w.do(plan))
	w.expectVolume("db", "1: node-1")
}

func downNodeIsNoPlace(t *testing.T, w *world) {
	w.adopt(3)
	w.add(claim{name: "idle", on: []int{2, 3}, detached: true})
	w.set(2, down)
	w.set(3, leaving)
	plan := w.ask(w.Evacuate)
	mentions(t, plan.Losses, "lack room", "pv-idle")
	mentions(t, storagetest.Details(plan), "!lower")
	w.must(w.do(plan))
	if held := w.read().holdings[0]; held.copies(named("node-1")) != 1 {
		t.Errorf("the copy that had room was not made: %+v", held.replicas)
	}
}

func deadNode(t *testing.T, w *world) {
	w.adopt(3)
	w.add(claim{name: "db", on: []int{1, 2, 3}}, claim{name: "idle", on: []int{1, 3}, detached: true}, claim{name: "lone", on: []int{3}})
	w.set(3, dead)
	plan := w.ask(w.Evacuate)
	mentions(t, plan.Losses, "node-3 is down, and holds the last copy of Longhorn volume pv-lone (claim shop/lone)", "!pv-db", "!pv-idle")
	w.must(w.do(plan))
	w.expectVolume("db", "3: node-1 node-2")
	mentions(t, describe(on("node-3", w.read().holdings)), "pv-lone", "!pv-db", "!pv-idle")

	w.remove(3)
	mentions(t, w.converge(w.Sync).Warnings, "the last copy of pv-lone (claim shop/lone) was on the former node node-3")
	w.expectVolume("db", "2: node-1 node-2")
	mentions(t, w.report().Problems, "no healthy replica is left of volume pv-lone")

	w.must(volumes.Delete(t.Context(), w.api, w.namespace, "lone"))
	w.must(replicas.Delete(t.Context(), w.api, w.namespace, "lone-node-3"))
	w.converge(w.Sync)
	mentions(t, w.read().nodes, "!node-3")
}

func reinstalledNode(t *testing.T, w *world) {
	w.adopt(3)
	w.add(claim{name: "db", on: []int{1, 2, 3}})
	w.set(3, dead)
	w.converge(w.Evacuate)
	w.change(func() { w.quirks.wiped = []string{"node-3/first"} })
	w.set(3, staying)
	w.converge(w.Sync)
	w.expectCount(3)
	w.expectVolume("db", "3: node-1 node-2 node-3")
	mentions(t, w.read().node("node-3").Spec, "Path:/var/lib/longhorn", "!first")
	none(t, w.report().Problems)
}

func stalledEviction(t *testing.T, w *world) {
	w.adopt(5)
	w.add(claim{name: "db", on: []int{1, 2, 3}})
	w.must(w.patch(raw(nodes), "node-4", "spec: {allowScheduling: false, evictionRequested: true}"))
	w.must(w.patch(raw(nodes), "node-2", "spec: {allowScheduling: false}"))
	w.change(func() { w.quirks.rebuildStep = 0 })
	for _, n := range []int{2, 3, 4} {
		w.set(n, leaving)
	}
	mentions(t, w.doImpatiently(w.ask(w.Evacuate)), "timed out", "volume pv-db (claim shop/db) has 1 of 2 healthy replicas")

	w.change(func() { w.quirks.rebuildStep = 100 })
	for _, n := range []int{2, 3, 4} {
		w.set(n, staying)
	}
	w.converge(w.Sync)
	c := w.read()
	mentions(t, c.node("node-2").Spec, "AllowScheduling:false EvictionRequested:false")
	mentions(t, c.node("node-3").Spec, "AllowScheduling:true EvictionRequested:false")
	mentions(t, c.node("node-4").Spec, "AllowScheduling:false EvictionRequested:true")
	mentions(t, c.holdings[0].Spec, "NumberOfReplicas:3")
}

// slowRebuild reads the amounts that AwaitMove goes by, rather than racing its time limit.
func slowRebuild(t *testing.T, w *world) {
	w.adopt(2)
	w.add(claim{name: "db", on: []int{2}})
	w.set(2, leaving)
	w.change(func() { w.quirks.rebuildStep = 0 })
	plan := w.ask(w.Evacuate)
	w.must(plan.Actions[0].Do(t.Context()))
	var amounts []int64
	for range 3 {
		w.change(func() { w.quirks.rebuildStep = 1 })
		w.round()
		w.round()
		w.change(func() { w.quirks.rebuildStep = 0 })
		amount, _ := w.read().outstanding(map[string]goal{"db": {copies: 1, vacates: true}}, false)
		amounts = append(amounts, amount)
	}
	if amounts[0] <= amounts[1] || amounts[1] <= amounts[2] {
		t.Errorf("the work left was %v", amounts)
	}
	w.change(func() { w.quirks.rebuildStep = 100 })
	w.converge(w.Evacuate)
	w.expectVolume("db", "1: node-1")
}

func refusedForNow(t *testing.T, w *world) {
	w.adopt(2)
	w.change(func() { w.quirks.syncing = true })
	w.set(2, leaving)
	plan := w.ask(w.Evacuate)
	mentions(t, w.doImpatiently(plan), "timed out", "being syncing")
	w.change(func() { w.quirks.syncing = false })
	w.must(w.do(plan))
	mentions(t, w.read().node("node-2").Spec, "EvictionRequested:true")
}

func attachedToFormerNode(t *testing.T, w *world) {
	w.adopt(2)
	w.add(claim{name: "db", on: []int{1, 2}})
	w.must(w.patch(raw(engines), "db", "spec: {nodeID: node-2}"))
	w.remove(2)
	mentions(t, w.converge(w.Sync).Warnings, "still attached to the former node node-2")
	w.must(w.patch(raw(engines), "db", "spec: {nodeID: node-1}"))
	w.converge(w.Sync)
	mentions(t, w.read().nodes, "!node-2")
	w.expectVolume("db", "1: node-1")
}
