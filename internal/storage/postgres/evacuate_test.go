//go:build linux

package postgres

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
)

// leave plans the removal of nodes, with a provider that was given no database.
func (w *world) leave(nodes ...int) storage.Plan {
	w.Helper()
	for _, node := range nodes {
		w.site.Nodes[node-1].Leaving = true
	}
	return storagetest.Ask(w.T, w.site, New(nil).Evacuate)
}

func (w *world) die(node int) { w.site.Nodes[node-1].Dead, w.site.Nodes[node-1].Ready = true, false }

func (w *world) named(names ...string) (full []string) {
	for _, name := range names {
		full = append(full, w.namespace+"/"+name)
	}
	return full
}

// wantStuck does a plan that must not get anywhere.
func (w *world) wantStuck(plan storage.Plan, reason string) {
	w.Helper()
	before := w.db()
	w.site.Wait.Duration = time.Second
	wantText(w, storagetest.Do(w.Context(), plan), reason)
	w.want(claimsOf(w.db().where(instance.hasData)), claimsOf(before.instances)...)
}

// wantLoss checks that the actions end all the same, and keep every copy.
func (w *world) wantLoss(plan storage.Plan, parts ...string) {
	w.Helper()
	var told []string
	for _, loss := range plan.Losses {
		told = append(told, loss.Problem, loss.Remedy)
	}
	wantText(w, told, parts...)
	before := w.layout()
	w.must(storagetest.Do(w.Context(), plan))
	w.want(w.layout(), before...)
	w.want(storagetest.Details(w.leave()))
}

var evacuateTests = []scenario{
	{"standbys are cloned, then the primary is switched over, then it is cloned", func(w *world) {
		w.site.Nodes = append(w.site.Nodes, storagetest.Node(4))
		w.running(1, 2)
		plan := w.leave(1, 2)
		w.want(plan.Claims, w.named("db-1", "db-2")...)
		w.want(plan.Budgets, w.named("db", "db-primary")...)
		w.want(w.operate(plan, 3), "clone db-2", "promote db-2", "clone db-1")
		w.want(w.layout(), "db-1@node-3", "db-2@node-3*")
		w.want(storagetest.Details(w.leave()))
	}},
	{"a switchover that the cordon began is not repeated", func(w *world) {
		w.running(1, 2)
		plan := w.leave(1)
		w.setPrimary("db-1", "db-2")
		w.want(w.operate(plan, 3), "promote db-2", "clone db-1")
	}},
	{"the strict rule is relaxed when too few nodes remain", func(w *world) {
		w.running(1, 2)
		w.operate(w.leave(1, 2), 3)
		wantText(w, w.stored(), "podAntiAffinityType:preferred")
	}},
	{"a standby that lags is not promoted", func(w *world) {
		w.running(1, 2)
		w.onQuery = func(string) (string, error) { return "", nil }
		w.wantStuck(w.leave(1), "no standby on a node that stays has caught up")
		wantText(w, w.db().Status, "TargetPrimary:db-1")
	}},
	{"no standby is deleted while the primary is not ready or does not answer", func(w *world) {
		w.running(1, 2)
		w.onQuery = func(string) (string, error) { return "", errors.New("connection refused") }
		w.wantStuck(w.leave(2), "connection refused")
		w.onQuery = nil
		w.setReady("db-1", corev1.ConditionFalse)
		w.wantStuck(w.leave(2), "its primary db-1 is not ready")
	}},
	{"a standby that is elected at the last moment is not deleted", func(w *world) {
		w.running(1, 2)
		w.onQuery = func(string) (string, error) {
			w.setPrimary("db-1", "db-2")
			return "1", nil
		}
		w.wantStuck(w.leave(2), "its primary is changing from db-1 to db-2")
	}},
	{"a lone instance is a loss, and is only stopped", func(w *world) {
		w.running(1)
		plan := w.leave(1)
		w.want(plan.Budgets, w.named("db", "db-primary")...)
		w.wantLoss(plan, "database "+w.namespace+"/db has its only instance there (claims "+w.namespace+"/db-1)", "raise its instances")
	}},
	{"copies that are all on dead nodes are a loss", func(w *world) {
		w.running(1, 2)
		w.die(1)
		w.die(2)
		w.wantLoss(w.leave(1, 2), "has no copy on a node that is up", "/db-1, ", "/db-2)")
	}},
	{"no node to take an instance is a loss", func(w *world) {
		w.running(1, 2)
		w.site.Nodes[2].Tainted = true
		w.wantLoss(w.leave(1, 2), "has no node left that can take an instance")
	}},
	{"a standby on a node that is down is no copy to rely on", func(w *world) {
		w.running(1, 2)
		w.site.Nodes[1].Ready = false
		w.wantLoss(w.leave(1), "on a node that is down")
	}},
	{"a dead primary is deleted only after the failover, and its clone is not waited for", func(w *world) {
		w.running(1, 2)
		w.die(1)
		w.apply("apiVersion: v1\nkind: Pod\nmetadata: {name: operator, namespace: cnpg-system, labels: {app: operator}}\nspec: {nodeName: node-1, containers: [{name: a, image: b}]}")
		plan := w.leave(1)
		wantText(w, plan, "Losses:[]", "start the CloudNativePG operator on another node")
		w.wantStuck(plan, "its primary db-1 is not ready")
		w.site.Wait.Duration = time.Minute
		w.setPrimary("db-2", "db-2")
		w.operate(w.leave(), 0)
		w.want(w.layout(), "db-2@node-2*")
		w.want(storagetest.Details(w.leave()))
	}},
	{"a node that returns keeps its volumes", func(w *world) {
		w.running(1, 2)
		w.site.Nodes[0].Returns = true
		w.want(w.operate(w.leave(1), 3), "promote db-2")
		w.want(w.layout(), "db-1@node-1", "db-2@node-2*")
	}},
	{"a lone instance on a node that returns is no loss, and keeps its budget", func(w *world) {
		w.running(1)
		w.site.Nodes[0].Returns = true
		plan := w.leave(1)
		w.want(plan.Budgets, w.named("db")...)
		wantText(w, plan, "Actions:[]", "Losses:[]", "draining its primary stops it")
	}},
	{"an interrupted deletion is finished", func(w *world) {
		w.running(1, 2)
		hold := func(finalizers string) {
			w.must(kube.Claims.PatchJSON(w.Context(), w.site.API, w.namespace, "db-2", fmt.Appendf(nil, `{"metadata": {"finalizers": %s}}`, finalizers)))
		}
		hold(`["example.test/in-use"]`)
		w.must(kube.Claims.Delete(w.Context(), w.site.API, w.namespace, "db-2"))
		w.site.Wait.Duration = time.Second
		wantText(w, storagetest.Do(w.Context(), w.leave(2)), "timed out")
		if pod := w.db().named("db-2").pod; pod != nil {
			w.Fatal("the pod that holds the claim is still there")
		}
		hold("null")
		w.want(storagetest.Details(w.leave()))
	}},
}
