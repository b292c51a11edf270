//go:build linux

package ceph

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
)

type cases map[string]func(*testing.T, *kube.Client)

func TestProvider(t *testing.T) {
	runCases(t, installCases, syncCases, evacuateCases, deadCases, adoptionCases, removeCases)
}

func runCases(t *testing.T, groups ...cases) {
	api := startAPI(t)
	for _, group := range groups {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			t.Run(name, func(t *testing.T) { group[name](t, api) })
		}
	}
}

func (w *world) ask(question storagetest.Question) storage.Plan {
	w.Helper()
	return storagetest.Ask(w.T, w.site, question)
}

func (w *world) converge(question storagetest.Question) storage.Plan {
	w.Helper()
	return storagetest.Converge(w.T, w.site, question)
}

// fails does a plan whose wait cannot end.
func (w *world) fails(question storagetest.Question, reason string) {
	w.Helper()
	patient := w.site.Wait
	w.site.Wait.Duration = 1500 * time.Millisecond
	err := storagetest.Do(w.ctx, w.ask(question))
	w.site.Wait = patient
	mentions(w.T, err, reason)
}

func mentions(t *testing.T, got any, wanted ...string) {
	t.Helper()
	for _, text := range wanted {
		if !strings.Contains(fmt.Sprint(got), text) {
			t.Errorf("%q is not in %v", text, got)
		}
	}
}

func omits(t *testing.T, got any, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if strings.Contains(fmt.Sprint(got), text) {
			t.Errorf("%q is in %v", text, got)
		}
	}
}

func same(t *testing.T, got any, wanted string) {
	t.Helper()
	if fmt.Sprint(got) != wanted {
		t.Errorf("got  %v\nwant %s", got, wanted)
	}
}

func steps(plan storage.Plan) string { return strings.Join(storagetest.Details(plan), "\n") }

func (w *world) cluster() *cephCluster {
	return one(w, clusters, defaultNamespace, defaultNamespace)
}

// is compares the hosts of the monitors and of the OSDs that serve, and the block pool's size. The operator must run.
func (w *world) is(wanted string) {
	w.Helper()
	short := func(hosts []string) string { return strings.ReplaceAll(strings.Join(distinct(hosts), ""), "node-", "") }
	osds := each(w.ceph.osds, func(o *fakeOSD) string {
		if !o.in || o.weight == 0 || !o.running {
			return o.host + "(out)"
		}
		return o.host
	})
	same(w.T, fmt.Sprintf("monitors %s, OSDs %s, size %d", short(slices.Collect(maps.Values(w.ceph.mons))), short(osds), w.ceph.pool(blockPool).size), wanted)
	same(w.T, w.cluster().Spec.Mon.Count, fmt.Sprint(len(w.ceph.mons)))
	same(w.T, one(w, blockPools, defaultNamespace, blockPool).Spec.Replicated.Size, fmt.Sprint(w.ceph.pool(blockPool).size))
	same(w.T, *one(w, kube.Deployments, defaultNamespace, operatorName).Spec.Replicas, "1")
}

func (w *world) given() (disks []string) {
	for _, e := range w.cluster().Spec.Storage.Nodes {
		disks = append(disks, fmt.Sprint(e.name(), each(e.devices(), pathOf)))
	}
	return disks
}

// accept does the actions of a plan with losses, and returns the harm that they did.
func (w *world) accept(plan storage.Plan) []string {
	w.Helper()
	if len(plan.Losses) == 0 || len(plan.Obstacles) > 0 {
		w.Fatalf("losses %v, obstacles %v", plan.Losses, plan.Obstacles)
	}
	w.must(storagetest.Do(w.ctx, plan))
	harm := distinct(w.ceph.harm)
	w.ceph.harm = nil
	return harm
}

func problems(plan storage.Plan) []string {
	return each(plan.Obstacles, func(obstacle storage.Obstacle) string { return obstacle.Problem })
}
