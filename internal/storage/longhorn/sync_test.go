//go:build linux

package longhorn

import (
	"testing"

	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
)

var syncScenarios = scenarios{
	"a node that is down or cordoned lowers no volume":     downNodeLowersNothing,
	"counts of the user's own are left alone":              ownCounts,
	"a new node is awaited, and counts only with room":     newNodeIsAwaited,
	"a volume is not raised without room":                  noRoomToRaise,
	"an interrupted raise is awaited by the next run":      interruptedRaise,
	"tainted nodes count only if Longhorn tolerates it":    taintedNodes,
	"Longhorn's own class is never a second default":       singleDefault,
	"the snapshot schedule can be changed, and turned off": snapshotSchedule,
}

func replicasFollowNodes(t *testing.T, w *world) {
	w.adopt(1)
	mentions(t, w.converge(w.Sync).Warnings, "not highly available")
	mentions(t, w.report(), "not highly available", "Problems:[]", "longhorn-rwo longhorn-rwx")
	w.expectCount(1)
	w.add(claim{name: "db", on: []int{1}}, claim{name: "idle", on: []int{1}, detached: true, class: sharedClass})

	w.join(2)
	mentions(t, w.converge(w.Sync).Warnings, "no spare copy")
	mentions(t, w.report().Warnings, "no spare copy")
	w.expectCount(2)
	w.expectVolume("db", "2: node-1 node-2")

	w.join(3)
	w.join(4)
	none(t, w.converge(w.Sync).Warnings)
	w.expectCount(3)
	w.expectVolume("db", "3: node-1 node-2 node-3")
	w.expectVolume("idle", "3: node-1")
}

func downNodeLowersNothing(t *testing.T, w *world) {
	w.adopt(3)
	w.add(claim{name: "db", on: []int{1, 2, 3}})
	w.set(2, cordoned)
	w.set(3, down)
	w.converge(w.Sync)
	w.expectCount(1)
	w.expectVolume("db", "3: node-1 node-2")
	w.round()
	mentions(t, w.report(), "not ready on node-3", "replicas are missing of volume pv-db")
}

func ownCounts(t *testing.T, w *world) {
	w.adopt(3)
	w.add(claim{name: "edited", on: []int{1}, detached: true}, claim{name: "other", on: []int{1}, class: "scratch"}, claim{name: "pinned", on: []int{1}, pinned: true},
		claim{name: "later", on: []int{1}, detached: true})
	w.must(w.patch(raw(volumes), "edited", "spec: {numberOfReplicas: 2}"))
	w.converge(w.Sync)
	w.expectVolume("edited", "2: node-1")
	w.expectVolume("other", "1: node-1")
	w.expectVolume("pinned", "1: node-1")
	w.expectVolume("later", "3: node-1")
	w.must(w.patch(raw(volumes), "later", "spec: {numberOfReplicas: 1}"))
	none(t, w.ask(w.Sync).Actions)
}

func newNodeIsAwaited(t *testing.T, w *world) {
	w.adopt(1)
	w.add(claim{name: "db", on: []int{1}})
	w.converge(w.Sync)
	w.change(func() { w.quirks.silent, w.quirks.capacity["node-3"] = []string{"node-2", "node-3"}, 1 })
	w.join(2)
	w.join(3)
	plan := w.ask(w.Sync)
	mentions(t, storagetest.Details(plan), "examine the disks of node-2, node-3", "count to 3", "raise volume pv-db (claim shop/db) to 3")
	mentions(t, w.doImpatiently(storage.Plan{Actions: plan.Actions[:1]}), "node node-2: its manager has not started")

	w.change(func() { w.quirks.silent = nil })
	w.must(w.do(plan))
	w.expectCount(2)
	w.expectVolume("db", "2: node-1 node-2")
	none(t, w.ask(w.Sync).Actions)
	mentions(t, w.report().Warnings, "disk of node-3 takes no replicas")
}

func noRoomToRaise(t *testing.T, w *world) {
	w.change(func() { w.quirks.capacity["node-2"] = 15 * gib })
	w.adopt(2)
	w.add(claim{name: "a", on: []int{1}}, claim{name: "b", on: []int{1}})
	mentions(t, w.converge(w.Sync).Warnings, "no room for 2 replicas of pv-b")
	w.expectVolume("a", "2: node-1 node-2")
	w.expectVolume("b", "1: node-1")
}

func interruptedRaise(t *testing.T, w *world) {
	w.adopt(2)
	w.add(claim{name: "db", on: []int{1}})
	plan := w.ask(w.Sync)
	w.change(func() { w.quirks.rebuildStep = 0 })
	w.must(w.do(storage.Plan{Actions: plan.Actions[:len(plan.Actions)-1]}))
	plan = w.ask(w.Sync)
	mentions(t, storagetest.Details(plan), "[wait for volume pv-db (claim shop/db) to have 2 healthy replicas]")
	w.change(func() { w.quirks.rebuildStep = 50 })
	w.must(w.do(plan))
	w.expectVolume("db", "2: node-1 node-2")
}

func taintedNodes(t *testing.T, w *world) {
	w.adopt(3)
	w.apply("{apiVersion: v1, kind: Node, metadata: {name: node-3}, spec: {taints: [{key: storage, effect: NoSchedule}]}}")
	w.set(3, func(node *storage.Node) { node.Tainted = true })
	w.converge(w.Sync)
	w.expectCount(2)
	w.must(w.patch(raw(kube.DaemonSets), "longhorn-manager", "spec: {template: {spec: {tolerations: [{key: storage, operator: Exists}]}}}"))
	w.converge(w.Sync)
	w.expectCount(3)
	mentions(t, w.ask(w.Sync).Warnings, "[]")
}

func singleDefault(t *testing.T, w *world) {
	w.adopt(1)
	w.apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: driver.longhorn.io, metadata: {name: longhorn, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`)
	defaults := func() (names []string) {
		w.converge(w.Sync)
		classes, err := kube.StorageClasses.List(t.Context(), w.api, "", "")
		w.must(err)
		for _, class := range classes {
			if storage.IsDefault(class) {
				names = append(names, class.Name)
			}
		}
		return names
	}
	mentions(t, defaults(), "[longhorn]")
	w.spec.DefaultClass = ptr.To(true)
	mentions(t, defaults(), "[longhorn-rwo]")
	w.spec.DefaultClass = nil
	w.join(2)
	mentions(t, defaults(), "[longhorn-rwo]")
}

func (w *world) jobs() []recurringJob {
	jobs, err := recurringJobs.List(w.t.Context(), w.api, w.namespace, "")
	w.must(err)
	return jobs
}

func snapshotSchedule(t *testing.T, w *world) {
	w.adopt(1)
	w.converge(w.Sync)
	mentions(t, w.jobs()[0].Spec, "Task:snapshot Cron:0 2 * * * Retain:7", "Groups:[default]")
	w.spec.Longhorn.Snapshots.Keep = 3
	w.converge(w.Sync)
	mentions(t, w.jobs()[0].Spec, "Retain:3")
	w.spec.Longhorn.Snapshots.Keep = 0
	w.converge(w.Sync)
	none(t, w.jobs())
}
