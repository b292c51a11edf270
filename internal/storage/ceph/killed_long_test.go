//go:build linux && long

package ceph

import (
	"fmt"
	"testing"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
)

func TestKilledAtEveryChange(t *testing.T) {
	api, changes := startAPI(t), 0
	for killEvacuation(t, api, changes) {
		changes++
	}
	if changes < 20 {
		t.Errorf("the evacuation ended after %d changes", changes)
	}
}

// killEvacuation reports whether going from three hosts to two takes more than that many changes.
func killEvacuation(t *testing.T, api *kube.Client, changes int) (killed bool) {
	t.Run(fmt.Sprint("finished after ", changes), func(t *testing.T) {
		w := running(t, api, 3)
		w.leave(3)
		killed = w.killAfter(changes, w.Evacuate)
		w.converge(w.Evacuate)
		w.depart()
		w.converge(w.Sync)
		w.is("monitors 1, OSDs 12, size 2")
		same(t, []any{w.given(), w.disk("node-3", "/dev/sdb").osd, len(get(w, kube.Deployments, ""))}, "[[node-1[/dev/sdb] node-2[/dev/sdb]]  4]")
	})
	t.Run(fmt.Sprint("undone after ", changes), func(t *testing.T) {
		w := running(t, api, 3)
		w.leave(3)
		w.killAfter(changes, w.Evacuate)
		w.stay(3)
		plan, err := w.checkHost(w.ctx, w.site, *w.node(3))
		w.must(err)
		same(t, plan.Obstacles, "[]")
		// The operator, once it runs, may replace a monitor, which the copy of the identity then follows.
		w.must(storagetest.Do(w.ctx, w.ask(w.Sync)))
		w.converge(w.Sync)
		w.is("monitors 123, OSDs 123, size 3")
	})
	return killed
}
