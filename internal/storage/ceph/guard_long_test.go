//go:build linux && long

package ceph

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

func TestRemovalGuards(t *testing.T) { runCases(t, promiseCases, silentHostCases) }

// silence is a host that is given up because its kubelet has stopped, while its daemons run on.
func (w *world) silence(n int) {
	w.leave(n)
	w.node(n).Dead, w.node(n).Ready = true, false
}

// planReinstall shows a reinstalled host as a plan does.
func (w *world) planReinstall(n int) {
	w.powerOff(n)
	node := w.node(n)
	node.Leaving, node.Dead, node.Returns, node.Host, w.site.Planned = true, true, true, &checker.Host{}, true
}

func (w *world) attach(n int) {
	w.apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: node-%d}}
---
{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: a},
  spec: {attacher: rook-ceph.rbd.csi.ceph.com, nodeName: node-%[1]d, source: {persistentVolumeName: pv}}}`, n))
}

var promiseCases = cases{
	"a swap that was killed after the join goes on": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.ceph.pools = append(w.ceph.pools, &fakePool{name: "theirs", size: 3})
		w.join(4)
		w.leave(3)
		w.site.Planned = true
		plan := w.ask(w.Evacuate)
		omits(t, steps(plan), "lower")
		same(t, []any{plan.Losses, plan.Obstacles}, "[[] []]")
		w.site.Planned = false
		w.converge(w.Sync)
		w.converge(w.Evacuate)
		w.depart()
		w.is("monitors 124, OSDs 124, size 3")
	},
	"copies are not lowered because the new host's disk is not blank": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 2)
		w.join(3)
		w.disk("node-3", "/dev/sdb").signature = "ext4"
		w.leave(2)
		w.converge(w.Sync)
		mentions(t, problems(w.ask(w.Evacuate)), "no OSD has started on node-3")
		w.unname(3)
		mentions(t, steps(w.converge(w.Evacuate)), "from 2 to 1")
	},
	"an OSD that never started does not stand in for one that leaves": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.ceph.off["node-3"] = true
		w.site.Exec = func(ctx context.Context, namespace, pod string, command ...string) ([]byte, error) {
			answer, err := w.exec(ctx, namespace, pod, command...)
			return bytes.ReplaceAll(answer, []byte(`"up":0,"up_from":7`), []byte(`"up":0,"up_from":0`)), err
		}
		w.leave(2)
		mentions(t, problems(w.ask(w.Evacuate)), "no OSD has started on node-3")
	},
	"a last copy is not given up while a new host lacks its OSD": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 1)
		w.join(2)
		w.leave(1)
		mentions(t, problems(w.ask(w.Evacuate)), "no OSD has started on node-2")
	},
	"a host that lacks its OSD and is not needed holds nothing up": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 4)
		w.join(5)
		w.leave(4)
		same(t, w.ask(w.Evacuate).Obstacles, "[]")
	},
	"a plan counts on a reinstalled host": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.planReinstall(3)
		plan := w.ask(w.Evacuate)
		plan.Add(w.ask(w.Sync))
		omits(t, []any{steps(plan), plan.Warnings}, "lower", "1 of 3 monitors", "two copies")
	},
	"a plan counts on a reinstalled host while another leaves": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 4)
		w.planReinstall(3)
		w.leave(4)
		plan := w.ask(w.Evacuate)
		omits(t, steps(plan), "lower")
		same(t, []any{plan.Losses, plan.Obstacles}, "[[] []]")
		w.site.Planned = false
		w.stay(3)
		clear(w.ceph.off)
		w.converge(w.Sync)
		w.converge(w.Evacuate)
		w.depart()
		w.is("monitors 123, OSDs 123, size 3")
	},
	"a retained volume does not answer for the next claim of its name": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 2)
		w.addVolume("again", blockPool)
		empty(w, kube.Claims, "default")
		w.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: again, namespace: default},
  spec: {volumeName: local, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
		w.addVolume("data", blockPool)
		w.leave(2)
		same(t, w.ask(w.Evacuate).Claims, "[default/data]")
	},
}

var silentHostCases = cases{
	"the only monitor moves off a dead host that still runs": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 2)
		w.silence(1)
		w.converge(w.Evacuate)
		w.depart()
		same(t, w.ceph.mons, "map[b:node-2]")
	},
	"a dead host stays while the quorum needs its monitor": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.powerOff(2)
		w.silence(3)
		mentions(t, w.ask(w.Evacuate).Obstacles, "lose its quorum, as monitor b is down")
	},
	"a dead host's monitor that the quorum can spare waits for the replacement": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.silence(3)
		omits(t, steps(w.converge(w.Evacuate)), "monitors")
		w.depart()
		w.join(4)
		w.converge(w.Sync)
		w.is("monitors 124, OSDs 124, size 3")
	},
	"a host whose pods may still write is not marked out of service": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.attach(3)
		w.silence(3)
		omits(t, steps(w.ask(w.Evacuate)), "out of service")
		w.planReinstall(3)
		mentions(t, steps(w.ask(w.Evacuate)), "mark node-3 out of service")
	},
}
