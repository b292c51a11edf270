package ceph

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

func pathOf(device entry) string {
	name := cmp.Or(field[string](device, "fullpath"), device.name())
	if path.IsAbs(name) {
		return name
	}
	return "/dev/" + name
}

func entryOf(cluster *cephCluster, node storage.Node) int {
	if cluster == nil {
		return -1
	}
	return slices.IndexFunc(cluster.Spec.Storage.Nodes, func(e entry) bool { return isHost(node, e.name()) })
}

// listed are the devices of a node that Rook has been given.
func (r *rook) listed(node storage.Node) []string {
	if i := entryOf(r.cluster, node); i >= 0 {
		return each(r.cluster.Spec.Storage.Nodes[i].devices(), pathOf)
	}
	return nil
}

// choosesItself reports whether an adopted cluster selects a node's disks by a rule, which a list would replace.
func (r *rook) choosesItself(node storage.Node) bool {
	return !r.ours() && (ptr.Deref(r.cluster.Spec.Storage.UseAllNodes, false) || (entryOf(r.cluster, node) >= 0 && len(r.listed(node)) == 0))
}

// provisions reports whether Rook makes and updates OSDs on a node now.
func (r *rook) provisions(node storage.Node) bool {
	node.Tainted = node.Tainted && !r.ours()
	return node.Usable()
}

// handOver looks at the disks once more, as the plan may be old.
func (r *rook) handOver(ctx context.Context, node storage.Node, devices []string) error {
	if node.Host == nil {
		return fmt.Errorf("%s is not connected, so its disks cannot be checked", node.Name)
	}
	id, err := r.readIdentity(ctx)
	if err != nil {
		return err
	}
	found, err := r.inspect(ctx, node, id, devices)
	if err != nil {
		return err
	}
	for _, d := range found.disks {
		if objection := d.objection(nil, ledger{}); objection != "" {
			return fmt.Errorf("%s of %s %s", d.device, node.Name, objection)
		}
	}
	object, err := kube.NodeObjects.Get(ctx, r.site.API, "", node.Name)
	if err != nil {
		return err
	}
	return r.edit(ctx, func(live, patch *cephCluster) error {
		nodes, i := live.Spec.Storage.Nodes, entryOf(live, node)
		if i < 0 {
			i, nodes = len(nodes), append(nodes, with(with(nil, "name", hostname(node)), "useAllDevices", false))
		}
		given := nodes[i].devices()
		for _, device := range devices {
			if !slices.Contains(each(given, pathOf), device) {
				given = append(given, with(nil, "name", device))
			}
		}
		nodes[i] = with(nodes[i], "devices", given)
		patch.Spec.Storage.Nodes = nodes
		if r.ours() && object != nil {
			patch.Spec.Placement = tolerating(live.Spec.Placement, object.Spec.Taints)
		}
		return nil
	})
}

// tolerating lets OSDs onto a tainted node whose disks are named. Tolerating every taint would bring them back to a drained one.
func tolerating(live map[string]placement, taints []corev1.Taint) map[string]placement {
	patch := map[string]placement{}
	for _, daemon := range []string{"osd", "prepareosd", "cleanup"} {
		tolerations := live[daemon].Tolerations
		for _, taint := range taints {
			toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists}
			if kube.Repels([]corev1.Taint{taint}) && !slices.Contains(tolerations, toleration) {
				tolerations = append(tolerations, toleration)
				patch[daemon] = placement{Tolerations: tolerations}
			}
		}
	}
	return patch
}

// withdraw leaves the node's entry, without which Rook would stop updating its OSDs.
func (r *rook) withdraw(ctx context.Context, node storage.Node, devices []string) error {
	return r.edit(ctx, func(live, patch *cephCluster) error {
		if nodes, i := live.Spec.Storage.Nodes, entryOf(live, node); i >= 0 {
			nodes[i] = with(nodes[i], "devices", slices.DeleteFunc(nodes[i].devices(), func(e entry) bool { return slices.Contains(devices, pathOf(e)) }))
			patch.Spec.Storage.Nodes = nodes
		}
		return nil
	})
}

func (r *rook) unlist(ctx context.Context, node storage.Node) error {
	return r.edit(ctx, func(live, patch *cephCluster) error {
		if i := entryOf(live, node); i >= 0 {
			patch.Spec.Storage.Nodes = slices.Delete(live.Spec.Storage.Nodes, i, i+1)
		}
		return nil
	})
}

func (r *rook) planUnlist(plan *storage.Plan, node storage.Node) {
	if entryOf(r.cluster, node) >= 0 {
		act(plan, node, func(ctx context.Context) error { return r.unlist(ctx, node) }, "take %s off Rook's list of disks", node.Name)
	}
}

// awaitOSDs waits until each disk carries the label of an OSD that is up.
func (r *rook) awaitOSDs(ctx context.Context, node storage.Node, devices []string) error {
	return r.site.AwaitMove(ctx, "the OSDs of "+node.Name, func(ctx context.Context) (int64, error) {
		id, err := r.readIdentity(ctx)
		if err != nil {
			return -1, err
		}
		found, err := r.inspect(ctx, node, id, devices)
		if err != nil {
			return -1, err
		}
		m, err := r.readMap(ctx)
		if err != nil {
			return -1, err
		}
		idle := where(found.disks, func(d disk) bool { return !d.started(m) })
		if len(idle) == 0 {
			return 0, nil
		}
		return int64(len(idle)), fmt.Errorf("none has started on %s%s", strings.Join(each(idle, func(d disk) string { return d.device }), ", "), r.trouble(ctx))
	})
}

// started reports whether the disk has an OSD that has ever been up.
func (d disk) started(m *osdMap) bool {
	return m != nil && slices.ContainsFunc(d.osds, func(uuid string) bool {
		o, _ := m.find(uuid)
		return o.UpFrom > 0
	})
}
