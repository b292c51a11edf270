//go:build linux

package postgres

import (
	"fmt"
	"time"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
)

func unreadySince(ago time.Duration) string {
	return fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Down", "message": "", "lastTransitionTime": %q}]}}`,
		time.Now().Add(-ago).UTC().Format(time.RFC3339))
}

func (w *world) fail(name string, ago time.Duration) {
	w.Helper()
	w.must(kube.Pods.PatchJSON(w.Context(), w.site.API, w.namespace, name, []byte(unreadySince(ago)), "status"))
}

// untie gives an instance a volume that any node can mount.
func (w *world) untie(name string, node int) {
	w.Helper()
	claim := w.db().named(name).claims[0]
	w.must(kube.Volumes.Delete(w.Context(), w.site.API, "", claim.Spec.VolumeName))
	w.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  csi: {driver: example.test, volumeHandle: a}, claimRef: {namespace: %s, name: %s}}}`, claim.Spec.VolumeName, w.namespace, name)
	if one := w.db().named(name); one.tied || one.gone || one.node.Name != fmt.Sprint("node-", node) {
		w.Fatalf("%+v", one)
	}
}

// neverStarted leaves what the operator does while the first instance's Job cannot run.
func (w *world) neverStarted(node int) {
	w.Helper()
	w.write(w.spec(2))
	w.addInstance("db-1", node)
	w.must(kube.Pods.Delete(w.Context(), w.site.API, w.namespace, "db-1"))
	w.must(kube.Claims.PatchJSON(w.Context(), w.site.API, w.namespace, "db-1", []byte(`{"metadata": {"annotations": {"cnpg.io/pvcStatus": "initializing"}}}`)))
	w.apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: db-1-initdb, namespace: %[1]s, labels: %[2]s},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: b}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-1-initdb-a, namespace: %[1]s, labels: %[2]s},
  spec: {nodeName: node-%[3]d, terminationGracePeriodSeconds: 0, containers: [{name: a, image: b}]}}`, w.namespace, "{cnpg.io/cluster: db, cnpg.io/instanceName: db-1}", node)
	w.patch(`{"status": {"targetPrimary": "db-1", "latestGeneratedNode": 1, "conditions": [
  {"type": "Initialized", "status": "True", "reason": "BootstrapCompleted", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}`, "status")
}

func (w *world) wantFreshStart() {
	w.Helper()
	left, err := jobs.List(w.Context(), w.site.API, w.namespace, "")
	w.must(err)
	pods, err := kube.Pods.List(w.Context(), w.site.API, w.namespace, "")
	w.must(err)
	if status, _ := w.stored()["status"].(map[string]any); len(left)+len(pods)+len(w.db().instances)+len(status) > 0 {
		w.Fatalf("%d jobs, %d pods, %+v, %v", len(left), len(pods), w.db().instances, status)
	}
}

var brokenTests = []scenario{
	{"volumes that follow their instance are left to the later guards", func(w *world) {
		w.running(1, 2)
		w.untie("db-2", 2)
		w.want(w.leave(1, 2).Claims, w.named("db-1")...)
	}},
	{"a retained volume is answered for after its claim's name has gone to a local clone", func(w *world) {
		w.running(1, 2)
		w.operate(w.leave(2), 3)
		w.must(kube.Volumes.PatchJSON(w.Context(), w.site.API, "", w.namespace+"-2", []byte(`{"status": {"phase": "Released"}}`), "status"))
		w.want(w.leave().Claims, w.named("db-2")...)
	}},
	{"a dead primary with a standby that stays unready is a loss", func(w *world) {
		w.running(1, 2)
		w.die(1)
		w.fail("db-2", time.Hour)
		w.wantLoss(w.leave(1), "has no working primary", "mend db-2")
	}},
	{"a dead primary with a standby that gets no pod is a loss", func(w *world) {
		w.running(1, 2)
		w.die(1)
		w.must(kube.Pods.Delete(w.Context(), w.site.API, w.namespace, "db-2"))
		wantText(w, w.leave(1), "Losses:[]", "to fail over")
		w.patch(unreadySince(time.Hour), "status")
		w.wantLoss(w.leave(), "has no working primary")
	}},
	{"a failover is waited for if the standby has only just become unready, or the operator is dead", func(w *world) {
		w.running(1, 2)
		w.die(1)
		w.fail("db-2", time.Second)
		wantText(w, w.leave(1), "Losses:[]", "to fail over")
		w.fail("db-2", time.Hour)
		w.apply("apiVersion: v1\nkind: Pod\nmetadata: {name: operator, namespace: cnpg-system, labels: {app: operator}}\nspec: {nodeName: node-1, containers: [{name: a, image: b}]}")
		plan := w.leave()
		w.must(plan.Actions[0].Do(w.Context()))
		wantText(w, plan, "Losses:[]", "to fail over")
	}},
	{"a live node of a database whose primary stays unready is a loss, and keeps its copy", func(w *world) {
		w.running(1, 2, 3)
		w.fail("db-1", time.Hour)
		w.wantLoss(w.leave(2), "has no working primary", "mend db-1")
	}},
	{"a working primary whose only standby stays unready is a loss", func(w *world) {
		w.running(1, 2)
		w.fail("db-2", time.Hour)
		w.wantLoss(w.leave(1), "cannot clone an instance while db-2")
	}},
	{"with no working primary, volumes that follow are no loss and nothing is waited for", func(w *world) {
		w.running(1, 2)
		w.untie("db-1", 1)
		w.die(1)
		w.fail("db-2", time.Hour)
		wantText(w, w.leave(1), "Actions:[]", "Losses:[]", "has no working primary")
	}},
	{"a database that never started is no loss, and starts again", func(w *world) {
		w.neverStarted(1)
		plan := w.leave(1)
		wantText(w, plan, "Losses:[]")
		w.want(plan.Claims, w.named("db-1")...)
		w.must(storagetest.Do(w.Context(), plan))
		w.wantFreshStart()
		w.want(storagetest.Details(w.leave()))
	}},
	{"a fresh start that was interrupted is finished", func(w *world) {
		w.neverStarted(1)
		w.must(kube.Claims.Delete(w.Context(), w.site.API, w.namespace, "db-1"))
		w.must(storagetest.Do(w.Context(), w.leave(1)))
		w.wantFreshStart()
	}},
	{"a complete copy is kept even if no primary is recorded", func(w *world) {
		w.running(1)
		w.setPrimary("", "")
		w.wantLoss(w.leave(1), "has its only instance there")
	}},
	{"a node that returns tainted strands its instance, unless that tolerates taints", func(w *world) {
		w.running(1, 2)
		w.site.Nodes[0].Returns, w.site.Nodes[0].Tainted = true, true
		w.patch(`{"spec": {"affinity": {"tolerations": [{"operator": "Exists"}]}}}`)
		w.want(w.leave(1).Claims)
		w.patch(`{"spec": {"affinity": {"tolerations": null}}}`)
		w.want(w.operate(w.leave(), 3), "promote db-2", "clone db-1")
	}},
	{"a lone instance that a taint keeps from starting is not waited for", func(w *world) {
		w.running(1)
		w.site.Nodes[0].Returns, w.site.Nodes[0].Tainted = true, true
		w.wantLoss(w.leave(1), "has its only instance there")
		w.site.Nodes[0].Returns, w.site.Nodes[0].Leaving = false, false
		wantText(w, w.sync(w.spec(1)), "Actions:[]", "only on tainted nodes")
	}},
	{"a node that returns reinstalled has lost its instance", func(w *world) {
		w.running(1, 2)
		w.die(2)
		w.site.Nodes[1].Returns = true
		w.operate(w.leave(2), 0)
		w.want(w.layout(), "db-1@node-1*")
	}},
	{"fewer instances must be confirmed", func(w *world) {
		w.running(1, 2, 3)
		wantText(w, w.sync(w.spec(4)), "Removes:false")
		wantText(w, w.sync(w.spec(2)), "Removes:true", "2 instances (deleting 1 of its 3, volumes included)")
	}},
	{"the way to start a lost database empty names the flag", func(w *world) {
		w.running(1)
		w.site.Nodes = []storage.Node{storagetest.Node(4)}
		wantText(w, w.sync(w.spec(1)).Warnings, "apply with --allow-data-loss")
	}},
	{"changes are planned while nodes leave, and are made once they have gone", func(w *world) {
		w.running(1, 2)
		other := w.spec(1)
		other.Name = "other"
		w.site.Nodes[0].Leaving = true
		w.want(storagetest.Details(w.sync(w.spec(1), other)))
		w.site.Planned = true
		wantText(w, storagetest.Details(w.sync(w.spec(1), other)), "1 instance", "create database")
	}},
}
