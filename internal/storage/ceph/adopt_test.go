//go:build linux

package ceph

import (
	"encoding/json"
	"testing"

	"github.com/slipway-k8s/slipway/internal/kube"
)

// adopted has somebody else's Rook, with three monitors and an OSD on each of the first three nodes.
func adopted(t *testing.T, api *kube.Client, nodes int) *world {
	w := newWorld(t, api, nodes)
	w.spec.Ceph.Disks = nil
	w.apply(`{apiVersion: ceph.rook.io/v1, kind: CephCluster, metadata: {name: rook-ceph, namespace: rook-ceph}, spec: {
  cephVersion: {image: "quay.io/ceph/ceph:v19.2.3"}, mon: {count: 3}, dashboard: {enabled: true}, storage: {useAllDevices: true, nodes: [
    {name: node-1, config: {deviceClass: fast}, devices: [{name: sdc, config: {osdsPerDevice: "1"}}]},
    {name: node-2, devices: [{name: sdc}]}, {name: node-3, devices: [{name: sdc}]}, {name: node-9, deviceFilter: ^nvme}]}}}
---
{apiVersion: ceph.rook.io/v1, kind: CephBlockPool, metadata: {name: theirs, namespace: rook-ceph}, spec: {replicated: {size: 2}}}`)
	w.installRook()
	return w
}

func (w *world) clusterText() string {
	text, err := json.Marshal((*one(w, kube.Kind[object](clusters), defaultNamespace, defaultNamespace))["spec"])
	w.must(err)
	return string(text)
}

var adoptionCases = cases{
	"an adopted cluster only gains named disks, pools and classes": func(t *testing.T, api *kube.Client) {
		w := adopted(t, api, 3)
		before := w.clusterText()
		w.spec.Version, w.spec.Ceph.Monitors = "1.21.0", 1
		plan := w.ask(w.Install)
		same(t, steps(plan), "")
		mentions(t, plan.Warnings, "version 1.21.0 is ignored")
		w.converge(w.Sync)
		same(t, w.clusterText(), before)
		w.stay(1)
		w.join(4)
		w.join(9)
		mentions(t, w.converge(w.Sync).Warnings, "chooses the disks of node-9 by a rule of its own")
		same(t, w.given(), "[node-1[/dev/sdc /dev/sdb] node-2[/dev/sdc] node-3[/dev/sdc] node-9[] node-4[/dev/sdb]]")
		mentions(t, w.clusterText(), `"deviceClass":"fast"`, `"osdsPerDevice":"1"`, `"deviceFilter":"^nvme"`, "v19.2.3", `"useAllDevices":true`)
		w.is("monitors 123, OSDs 1234, size 3")
		same(t, []any{w.ceph.pool("theirs").size, w.ceph.pool(managerPool) == nil, len(get(w, kube.Secrets, "kube-system"))}, "[2 true 0]")
	},
	"without a toolbox only hosts that hold nothing may leave": func(t *testing.T, api *kube.Client) {
		w := adopted(t, api, 4)
		w.must(kube.Deployments.Delete(w.ctx, api, defaultNamespace, toolboxName))
		w.site.Exec = nil
		mentions(t, w.converge(w.Sync).Warnings, "has no toolbox")
		w.is("monitors 123, OSDs 123, size 3")
		w.leave(4)
		same(t, w.ask(w.Evacuate).Obstacles, "[]")
		w.leave(3)
		mentions(t, w.ask(w.Evacuate).Obstacles, "node-3 has an OSD or a monitor", "no Deployment rook-ceph-tools")
	},
}

var removeCases = cases{
	"removal leaves an adopted cluster its own": func(t *testing.T, api *kube.Client) {
		w := adopted(t, api, 3)
		before := w.clusterText()
		w.converge(w.Sync)
		w.addVolume("ours", blockPool)
		w.addVolume("theirs", "theirs")
		plan := w.ask(w.Remove)
		omits(t, plan.Losses, "theirs")
		w.accept(plan)
		same(t, w.clusterText(), before)
		same(t, []any{each(get(w, blockPools, ""), func(r resource) string { return r.Name }), len(get(w, kube.Volumes, "")), len(get(w, kube.StorageClasses, ""))}, "[[theirs] 1 0]")
		same(t, steps(w.ask(w.Remove)), "")
	},
}
