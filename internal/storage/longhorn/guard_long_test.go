//go:build linux && long

package longhorn

import (
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
)

func TestRemovalReliesOnlyOnWhatIsThere(t *testing.T) {
	runScenarios(t, "1.12.1", scenarios{
		"a copy on a node that is down spares no other":         copyOnDownNode,
		"a former node's replica outlasts an unreadable copy":   formerNodeAndDownCopy,
		"counts lowered for a change of role are restored":      roleChangeRestoresCounts,
		"the only node cannot change its role, and is told why": soleNodeChangesRole,
		"a plan lowers nothing for a reinstalled host":          reinstalledHostCounts,
		"a step does not assume that a silent node has room":    silentNodeHasNoRoom,
		"last copies are guarded with no manager":               noManager,
	})
}

func returning(node *storage.Node) { node.Returns = true }

func copyOnDownNode(t *testing.T, w *world) {
	w.adopt(3)
	w.add(claim{name: "idle", on: []int{2, 3}, detached: true}, claim{name: "safe", on: []int{1, 3}, detached: true})
	w.set(2, down)
	w.set(3, leaving, down)
	plan := w.ask(w.Evacuate)
	mentions(t, plan.Losses, "pv-idle", "other copies are on nodes that are down", "!pv-safe")
	w.must(w.do(plan))
	w.expectVolume("idle", "2: node-2 node-3")
	w.expectVolume("safe", "2: node-1")
}

func formerNodeAndDownCopy(t *testing.T, w *world) {
	w.adopt(3)
	w.add(claim{name: "idle", on: []int{2, 3}, detached: true})
	w.set(2, down)
	w.remove(3)
	mentions(t, w.converge(w.Sync).Warnings, "pv-idle", "nodes that are down", "!delete those volumes")
	w.expectVolume("idle", "2: node-2 node-3")
	w.set(2, staying)
	w.converge(w.Sync)
	w.expectVolume("idle", "2: node-2")
}

func roleChangeRestoresCounts(t *testing.T, w *world) {
	w.adopt(3)
	all := []int{1, 2, 3}
	w.add(claim{name: "adopted", on: all, class: "other", detached: true}, claim{name: "edited", on: all, class: "other", detached: true})
	w.set(3, leaving, returning)
	mentions(t, w.ask(New(nil).Evacuate).Warnings, "raise the replica count of pv-adopted")
	none(t, w.converge(w.Evacuate).Warnings)
	w.converge(w.Sync)
	w.remove(3)
	w.converge(w.Sync)
	w.expectVolume("adopted", "2: node-1 node-2")
	w.must(w.patch(raw(volumes), "edited", "spec: {numberOfReplicas: 1}"))

	w.join(3)
	w.converge(w.Sync)
	w.expectVolume("adopted", "3: node-1 node-2")
	w.expectVolume("edited", "1: node-1 node-2")
	w.must(w.patch(raw(volumes), "adopted", "spec: {numberOfReplicas: 2}"))
	none(t, w.ask(w.Sync).Actions)
}

func soleNodeChangesRole(t *testing.T, w *world) {
	w.adopt(1)
	w.add(claim{name: "db", on: []int{1}})
	w.set(1, leaving, returning)
	losses := w.ask(w.Evacuate).Losses
	mentions(t, losses, "pv-db", "its disk stays")
	mentions(t, losses[0].Remedy, "keep the host's role")
}

func reinstalledHostCounts(t *testing.T, w *world) {
	w.adopt(4)
	w.add(claim{name: "db", on: []int{1, 2, 4}})
	w.converge(w.Sync)
	w.set(3, dead, returning)
	w.set(4, leaving)
	w.change(func() { w.site.Planned = true })
	plan := w.ask(w.Evacuate)
	none(t, plan.Losses)
	mentions(t, storagetest.Details(plan), "!lower", "move volume pv-db")
	mentions(t, storagetest.Details(w.ask(w.Sync)), "!count to 2")
}

func silentNodeHasNoRoom(t *testing.T, w *world) {
	w.change(func() { w.quirks.silent, w.quirks.capacity["node-3"] = []string{"node-3"}, 5*gib })
	w.adopt(3)
	w.set(2, leaving)
	none(t, w.ask(w.Evacuate).Obstacles) // nothing needs its room yet
	w.add(claim{name: "db", on: []int{1, 2}})

	impatient := *w.site
	impatient.Wait.Duration = 2 * time.Second
	plan := storagetest.Ask(t, &impatient, w.Evacuate)
	mentions(t, plan.Obstacles, "node-3")
	none(t, plan.Actions)
	impatient.Planned = true
	plan = storagetest.Ask(t, &impatient, w.Evacuate)
	none(t, plan.Obstacles)
	none(t, plan.Losses)

	time.AfterFunc(500*time.Millisecond, func() { w.change(func() { w.quirks.silent = nil }) })
	mentions(t, w.ask(w.Evacuate).Losses, "lack room", "pv-db")
}

func noManager(t *testing.T, w *world) {
	w.namespace = "elsewhere"
	w.adopt(2)
	w.add(claim{name: "lone", on: []int{2}}, claim{name: "db", on: []int{1, 2}}, claim{name: "new", on: []int{2}, blank: true})
	w.change(func() { w.must(kube.DaemonSets.Delete(t.Context(), w.api, w.namespace, "longhorn-manager")) })
	w.set(2, leaving)
	plan := w.ask(New(nil).Evacuate)
	mentions(t, plan.Losses, "192.0.2.2", "pv-lone", "longhorn-manager", "!pv-db", "!pv-new")
	none(t, plan.Actions)
}
