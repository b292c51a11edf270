//go:build linux && long

package ceph

import (
	"fmt"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
)

func TestRarerCases(t *testing.T) { runCases(t, rareCases) }

func (w *world) wantVersion(version, cephImage string) {
	w.spec.Version, w.site.Bundles = version, storagetest.NewSite(w.T, nil, 0, charts(w.T, version, cephImage)).Bundles
}

var rareCases = cases{
	"an install resumes wherever it is killed": func(t *testing.T, api *kube.Client) {
		w := newWorld(t, api, 1)
		for changes := 2; w.killAfter(changes, w.Install); changes += 2 {
			t.Log(steps(w.ask(w.Install)))
		}
		same(t, steps(w.ask(w.Install)), "")
		w.converge(w.Sync)
		w.is("monitors 1, OSDs 1, size 1")
		same(t, len(get(w, clusters, "")), "1")
	},
	"upgrades go one minor at a time and never down": func(t *testing.T, api *kube.Client) {
		w := newWorld(t, api, 1)
		w.wantVersion("1.19.9", testImage)
		mentions(t, w.ask(w.Install).Obstacles, "1.20.5 or later")
		w.wantVersion("1.20.6", testImage)
		w.converge(w.Install)
		w.converge(w.Sync)
		for version, refusal := range map[string]string{"1.22.0": "one minor version at a time", "1.20.5": "cannot go back"} {
			w.wantVersion(version, testImage)
			mentions(t, w.ask(w.Install).Obstacles, refusal)
		}
		w.wantVersion("1.21.0", "quay.io/ceph/ceph:v20.2.9")
		mentions(t, steps(w.converge(w.Install)), "upgrade to rook 1.21.0")
		same(t, steps(w.converge(w.Sync)), "upgrade Ceph to 20.2.9")
		same(t, imageOf(one(w, kube.Deployments, defaultNamespace, osdDeployment(0))), "quay.io/ceph/ceph:v20.2.9")
	},
	"a vanished identity is restored before the operator runs": func(t *testing.T, api *kube.Client) {
		w := newWorld(t, api, 3)
		w.converge(w.Install)
		w.converge(w.Sync)
		empty(w, clusters, defaultNamespace)
		empty(w, kube.Deployments, defaultNamespace)
		empty(w, kube.Secrets, defaultNamespace)
		empty(w, kube.ConfigMaps, defaultNamespace)
		plan := w.converge(w.Install)
		mentions(t, plan.Actions[0].Detail, "restore Ceph's fsid")
		plan.Add(w.converge(w.Sync))
		w.is("monitors 123, OSDs 123, size 3")
		same(t, []int{w.identities, w.monitorsMade, w.osdsMade}, "[1 3 3]")
		same(t, string(one(w, kube.Secrets, defaultNamespace, secretName).Data["ceph-secret"]), testKey)
		for _, action := range plan.Actions {
			if action.Manifest != nil {
				text, _ := action.Manifest(w.ctx)
				omits(t, text+action.Detail, testKey)
			}
		}
	},
	"a dropped disk keeps its OSD": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 2)
		w.unname(2)
		mentions(t, w.converge(w.Sync).Warnings, "osd.1 of node-2 is on no disk that the Clusterfile names")
		same(t, w.given(), "[node-1[/dev/sdb] node-2[]]")
		w.is("monitors 1, OSDs 12, size 2")
	},
	"a tainted node's disk gets an OSD, and no monitor": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 2)
		w.join(3).Tainted = true
		w.apply(`{apiVersion: v1, kind: Node, metadata: {name: node-3}, spec: {taints: [{key: own, effect: NoSchedule}, {key: node.kubernetes.io/not-ready, effect: NoSchedule}]}}`)
		w.converge(w.Sync)
		w.is("monitors 1, OSDs 123, size 3")
		same(t, len(w.cluster().Spec.Placement["osd"].Tolerations), "1")
	},
	"a quorum is waited for, and the next run goes on from there": func(t *testing.T, api *kube.Client) {
		w := newWorld(t, api, 3)
		w.installRook()
		w.noQuorum = true
		w.fails(w.Sync, "waiting for a quorum")
		plan := w.ask(w.Sync)
		w.noQuorum = false
		w.must(storagetest.Do(w.ctx, plan))
		w.is("monitors 123, OSDs 123, size 3")
		same(t, steps(w.ask(w.Sync)), "")
	},
	"a first sync resumes wherever it is killed": func(t *testing.T, api *kube.Client) {
		w := newWorld(t, api, 3)
		w.installRook()
		for runs := 0; w.killAfter(1+runs/20, w.Sync); runs++ {
			same(t, w.identities, "1")
		}
		w.is("monitors 123, OSDs 123, size 3")
		same(t, steps(w.ask(w.Sync)), "")
	},
	"Rook is kept from taking every disk": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 1)
		w.must(clusters.PatchJSON(w.ctx, api, defaultNamespace, defaultNamespace, []byte(`{"spec": {"storage": {"useAllDevices": true}}}`)))
		w.converge(w.Sync)
		same(t, *w.cluster().Spec.Storage.UseAllDevices, "false")
	},
	"all hosts are replaced in one run": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.leave(1, 2, 3)
		for n := 4; n <= 6; n++ {
			w.join(n).Joining = true
		}
		plan := w.ask(w.Evacuate)
		omits(t, steps(plan), "lower")
		same(t, []any{plan.Losses, plan.Obstacles}, "[[] []]")
		for n := 4; n <= 6; n++ {
			w.node(n).Joining = false
		}
		w.converge(w.Sync)
		w.converge(w.Evacuate)
		w.depart()
		w.converge(w.Sync)
		w.is("monitors 456, OSDs 456, size 3")
	},
	"the only monitor gets its successor first, with no Storage document": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 2)
		w.leave(1)
		w.spec = nil
		w.converge(w.Evacuate)
		w.depart()
		w.is("monitors 2, OSDs 2, size 1")
	},
	"a slow move outlasts the time limit while it advances": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 4)
		w.leave(4)
		actions := w.ask(w.Evacuate).Actions
		w.ceph.slow = 1 << 30
		w.must(actions[0].Do(w.ctx))
		w.site.Wait.Duration = time.Second
		time.AfterFunc(3*w.site.Wait.Duration/2, func() {
			w.lock.Lock()
			defer w.lock.Unlock()
			w.ceph.slow = 0
		})
		w.must(actions[1].Do(w.ctx))
		same(t, w.ceph.load(w.ceph.osds[3]), "0")
	},
	"the operator is restored when an OSD does not stop": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 4)
		w.immortal = true
		w.leave(4)
		w.fails(w.Evacuate, "EBUSY")
		w.is("monitors 123, OSDs 1234(out), size 3")
		same(t, w.disk("node-4", "/dev/sdb").osd, uuid(4))
	},
	"a host that changes its role keeps its OSD": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 4)
		w.leave(2, 3)
		w.node(2).Returns, w.node(3).Returns = true, true
		mentions(t, w.ask(w.Evacuate).Obstacles, "down at once")
		w.stay(2)
		same(t, steps(w.converge(w.Evacuate)), "move Ceph's monitors off node-3")
		w.is("monitors 124, OSDs 1234, size 3")
	},
	"a ledger of a newer format is refused": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 1)
		w.must(clusters.PatchJSON(w.ctx, api, defaultNamespace, defaultNamespace, fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "{\"version\": 2}"}}}`, ledgerAnnotation)))
		_, err := w.Sync(w.ctx, w.site)
		mentions(t, err, "newer slipway")
	},
	"a dead host is not replaced, and its disk is wiped when it comes back": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.die(3)
		w.converge(w.Evacuate)
		w.depart()
		w.converge(w.Sync)
		w.is("monitors 1, OSDs 12, size 2")
		clear(w.ceph.off)
		w.join(3)
		mentions(t, steps(w.converge(w.Sync)), "wipe /dev/sdb of node-3")
		w.is("monitors 123, OSDs 123, size 3")
	},
	"a reinstalled host loses its OSD only if the disk is blank": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		for _, osdsMade := range []string{"3", "4"} {
			w.die(3)
			w.converge(w.Evacuate)
			w.stay(3)
			clear(w.ceph.off)
			if osdsMade == "4" {
				*w.disk("node-3", "/dev/sdb") = fakeDisk{}
				w.must(kube.Deployments.PatchJSON(w.ctx, api, defaultNamespace, osdDeployment(2), []byte(`{"spec": {"replicas": 0}}`)))
				w.reconcile()
			}
			w.converge(w.Sync)
			w.is("monitors 123, OSDs 123, size 3")
			same(t, []int{w.osdsMade, len(w.ceph.osds)}, "["+osdsMade+" 3]")
		}
	},
	"an adopted cluster is evacuated within its own settings": func(t *testing.T, api *kube.Client) {
		w := adopted(t, api, 3)
		w.converge(w.Sync)
		w.leave(3)
		mentions(t, w.ask(w.Evacuate).Obstacles, "wants 3 monitors")
		w.join(4)
		w.converge(w.Sync)
		w.converge(w.Evacuate)
		w.depart()
		w.is("monitors 124, OSDs 124, size 3")
	},
	"somebody else's operator gets a cluster, and stays when that is removed": func(t *testing.T, api *kube.Client) {
		w := newWorld(t, api, 1)
		w.installRook()
		w.must(kube.Deployments.Delete(w.ctx, api, defaultNamespace, toolboxName))
		same(t, steps(w.converge(w.Install)), "install Rook's toolbox")
		w.converge(w.Sync)
		w.is("monitors 1, OSDs 1, size 1")
		omits(t, steps(w.ask(w.Remove)), "uninstall")
	},
	"removal names every volume, waits for their users, and resumes": func(t *testing.T, api *kube.Client) {
		w := newWorld(t, api, 2)
		w.converge(w.Install)
		w.converge(w.Sync)
		w.must(clusters.PatchJSON(w.ctx, api, defaultNamespace, defaultNamespace, []byte(`{"metadata": {"finalizers": ["cephcluster.ceph.rook.io"]}}`)))
		w.addVolume("one", blockPool)
		w.addVolume("two", filesystemData)
		w.apply(`{apiVersion: v1, kind: Pod, metadata: {name: user, namespace: default}, spec: {containers: [{name: c, image: i}], volumes: [{name: v, persistentVolumeClaim: {claimName: two}}]}}`)
		plan := w.ask(w.Remove)
		mentions(t, plan.Losses, "pv-one (claim default/one)", "pv-two (claim default/two)")
		mentions(t, plan.Obstacles, "pod default/user")
		empty(w, kube.Pods, "default")
		same(t, w.ask(w.Remove).Obstacles, "[]")
		for changes := 5; w.killAfter(changes, w.Remove); changes++ {
			t.Log(steps(w.ask(w.Remove)))
		}
		same(t, w.ask(w.Remove), fmt.Sprint(storage.Plan{}))
		same(t, []int{len(get(w, clusters, "")), len(get(w, kube.Deployments, "")) - len(w.ceph.osds), len(get(w, kube.Claims, "")), len(get(w, kube.Secrets, "")), len(w.disks)}, "[0 0 0 0 0]")
	},
}
