//go:build linux

package ceph

import (
	"fmt"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

var evacuateCases = cases{
	"without a CephCluster there is one read and nothing to do": func(t *testing.T, api *kube.Client) {
		w := newWorld(t, api, 2)
		w.leave(2)
		same(t, w.ask(New(nil).Evacuate), fmt.Sprint(storage.Plan{}))
		same(t, w.requests, "1")
	},
	"three hosts become two, and three again": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.addVolume("data", blockPool)
		w.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: rook-ceph-osd, namespace: rook-ceph}, spec: {maxUnavailable: 1}}`)
		w.leave(3)
		same(t, steps(w.ask(w.Sync)), "")
		plan := w.converge(w.Evacuate)
		same(t, steps(plan), `take osd.2 of node-3 out of Ceph
lower the copies in Slipway's Ceph pools from 3 to 2
wait until osd.2 of node-3 is safe to destroy
stop and purge osd.2 of node-3, and wipe the disks
move Ceph's monitors off node-3, and lower the monitors from 3 to 1`)
		same(t, []any{plan.Claims, plan.Budgets}, "[[default/data] [rook-ceph/rook-ceph-osd]]")
		w.depart()
		same(t, steps(w.ask(w.Sync)), "")
		w.is("monitors 1, OSDs 12, size 2")
		same(t, []any{w.given(), *w.disk("node-3", "/dev/sdb"), one(w, kube.Deployments, defaultNamespace, osdDeployment(2)) == nil}, "[[node-1[/dev/sdb] node-2[/dev/sdb]] {  } true]")
		clear(w.ceph.off)
		w.join(3)
		w.converge(w.Sync)
		w.is("monitors 123, OSDs 123, size 3")
	},
	"a host stays while another's monitor or OSD is down": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 4)
		w.powerOff(2)
		w.leave(3)
		mentions(t, w.ask(w.Evacuate).Obstacles, "lose its quorum, as monitor b is down", "cannot move while osd.1 is down")
	},
	"a move that never ends purges nothing, and is undone if the host stays": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 5)
		w.ceph.osds[4].in = false // by the user
		w.ceph.move()
		w.ceph.stuck = true
		w.leave(4)
		w.fails(w.Evacuate, "active+remapped+backfill_wait")
		w.is("monitors 123, OSDs 1234(out)5(out), size 3")
		same(t, steps(w.ask(w.Sync)), "")
		w.stay(4)
		w.leave(5)
		w.must(w.ask(w.Evacuate).Actions[1].Do(w.ctx))
		w.stay(5)
		w.converge(w.Sync)
		w.is("monitors 123, OSDs 12345(out), size 3")
		same(t, w.ceph.osds[4].weight, "0.1")
	},
	"a last copy is a loss that names the claims, and its disk is not wiped": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 1)
		w.addVolume("data", blockPool)
		w.join(2)
		w.unname(2)
		w.leave(1)
		plan := w.ask(w.Evacuate)
		mentions(t, plan.Losses, blockPool, "no disk left", "claim default/data")
		mentions(t, w.accept(plan), "last copy of slipway-block purged")
		w.depart()
		same(t, []any{len(w.ceph.osds), w.ceph.mons, w.disk("node-1", "/dev/sdb").osd}, "[0 map[b:node-2] "+uuid(1)+"]")
		refusal, err := w.checkHost(w.ctx, w.site, *w.join(1))
		w.must(err)
		mentions(t, refusal.Obstacles, "purged from this cluster")
	},
	"Ceph's word that an OSD is safe is not enough while objects are being copied": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 2)
		w.ceph.recovering = true
		w.leave(2)
		w.fails(w.Evacuate, "active+recovery_wait+degraded")
		same(t, []any{len(w.ceph.osds), w.ceph.safe(w.ceph.osds[1])}, "[2 true]")
	},
	"too little room is a loss": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.ceph.pool(blockPool).gib, w.ceph.osds[0].gib = 90, 1000
		w.leave(3)
		mentions(t, w.ask(w.Evacuate).Losses, blockPool, "needs 186.0 GiB", "can take 178.0 GiB")
		w.ceph.pool(blockPool).gib = 80
		same(t, w.ask(w.Evacuate).Losses, "[]")
	},
	"a user's pool that needs more hosts is a loss, and the rest is saved": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.ceph.pools = append(w.ceph.pools, &fakePool{name: "theirs", size: 3})
		w.addVolume("ours", blockPool)
		w.addVolume("theirs", "theirs")
		w.leave(3)
		plan := w.ask(w.Evacuate)
		mentions(t, plan.Losses, "pool theirs keeps 3 copies", "claim default/theirs")
		omits(t, plan.Losses, "default/ours")
		same(t, w.accept(plan), "[copy of theirs purged]")
		same(t, w.ceph.pool("theirs").size, "3")
	},
}

var deadCases = cases{
	"a dead host is cleared before its replacement joins": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.apply(`{apiVersion: v1, kind: Node, metadata: {name: node-3}}`)
		w.apply(`{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: a}, spec: {attacher: rook-ceph.rbd.csi.ceph.com, nodeName: node-3, source: {persistentVolumeName: pv}}}`)
		w.die(3)
		patient := w.site.Wait
		w.site.Wait.Duration = time.Second
		w.must(w.ask(w.Evacuate).Actions[0].Do(w.ctx))
		w.site.Wait = patient
		same(t, outOfService(one(w, kube.NodeObjects, "", "node-3")), "true")
		w.converge(w.Evacuate)
		w.is("monitors 123, OSDs 123, size 3")
		w.depart()
		w.join(4)
		omits(t, steps(w.converge(w.Sync)), "lower")
		w.is("monitors 124, OSDs 124, size 3")
	},
	"a dead host's last copy is a loss, and is never purged": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 4)
		w.ceph.pools = append(w.ceph.pools, &fakePool{name: "scratch", size: 1})
		w.ceph.move()
		w.addVolume("cache", "scratch")
		w.die(4)
		plan := w.ask(w.Evacuate)
		mentions(t, plan.Losses, "pool scratch has data with no other copy", "claim default/cache")
		same(t, w.accept(plan), "[]")
		w.depart()
		mentions(t, w.converge(w.Sync).Warnings, "osd.3 of node-4 cannot be purged yet: data of pool scratch")
	},
	"dead hosts that took the quorum along are a loss": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.die(2)
		w.die(3)
		plan := w.ask(w.Evacuate)
		mentions(t, plan.Losses, "node-2 has an OSD or a monitor", "node-3", "timed out")
		same(t, steps(plan), "")
	},
}
