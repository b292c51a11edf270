package ceph

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/wait"
)

// detachLimit is a courtesy to the pods that move, so passing it is no failure.
const detachLimit = time.Minute

// planDead changes nothing in Ceph, as the replacement has yet to join. It leaves Sync a note of which OSDs are given up.
func (e *evacuation) planDead(ctx context.Context) error {
	var dead []osd
	for _, node := range e.site.Where(func(node storage.Node) bool { return node.Dead }) {
		own := e.osds.on(hostname(node))
		dead = append(dead, own...)
		if slices.ContainsFunc(own, func(o osd) bool { return !e.ledger.of(o.UUID).Dead }) {
			act(&e.plan, node, func(ctx context.Context) error {
				return e.record(ctx, func(l *ledger) {
					for _, o := range own {
						l.entry(o).Dead = true
					}
				})
			}, "give up %s of %s, to be purged once Ceph has made up for it", names(own), node.Name)
		}
		// A host that joins under this name must have its disks checked.
		if e.ours() {
			e.planUnlist(&e.plan, node)
		}
	}
	return e.planOrphans(ctx, dead)
}

// planOrphans names the pools that have data on none but these OSDs.
func (e *evacuation) planOrphans(ctx context.Context, silent []osd) error {
	if len(silent) == 0 {
		return nil
	}
	v := verdict{pools: e.osds.Pools, problem: "has data with no other copy that can be read", remedy: "bring that host or its disks back first"}
	if groups, err := e.placementGroups(ctx); err != nil {
		v.problem, v.remedy = fmt.Sprintf("may have data with no other copy, as Ceph does not say where it is (%v)", err), "bring Ceph's manager back first"
	} else {
		v.pools = orphanedPools(e.osds, groups, silent)
	}
	v.pools = where(v.pools, func(p pool) bool {
		return !slices.ContainsFunc(e.forfeit, func(named verdict) bool { return slices.Contains(named.pools, p) })
	})
	if len(v.pools) > 0 {
		e.lose(silent, v)
	}
	return context.Cause(ctx)
}

// planRelease frees the volumes that are attached to dead nodes, which Kubernetes would hold for six minutes more.
// One that is still connected may have pods that write. Only a plan has a reinstalled host connected.
func (e *evacuation) planRelease(ctx context.Context) error {
	for _, node := range e.site.Where(func(node storage.Node) bool {
		return node.Dead && (node.Host == nil || (e.site.Planned && node.Returns))
	}) {
		attached, err := e.attachedTo(ctx, node)
		if err != nil {
			return err
		}
		object, err := kube.NodeObjects.Get(ctx, e.site.API, "", node.Name)
		if err != nil {
			return err
		}
		if attached > 0 && object != nil && !outOfService(object) {
			act(&e.plan, node, func(ctx context.Context) error { return e.release(ctx, node) }, "mark %s out of service, to free its Ceph volumes", node.Name)
		}
	}
	return nil
}

func outOfService(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeOutOfService })
}

func (r *rook) attachedTo(ctx context.Context, node storage.Node) (int, error) {
	all, err := attachments.List(ctx, r.site.API, "", "")
	return len(where(all, func(a storagev1.VolumeAttachment) bool {
		return a.Spec.NodeName == node.Name && cephDriver(a.Spec.Attacher)
	})), err
}

func (r *rook) release(ctx context.Context, node storage.Node) error {
	err := r.site.Retry(ctx, "the Node to be tainted", func(ctx context.Context) error {
		object, err := kube.NodeObjects.Get(ctx, r.site.API, "", node.Name)
		if object == nil || outOfService(object) {
			return err
		}
		var patch corev1.Node
		patch.ResourceVersion = object.ResourceVersion
		patch.Spec.Taints = slices.Concat(object.Spec.Taints, []corev1.Taint{{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute}})
		return kube.NodeObjects.Patch(ctx, r.site.API, "", node.Name, &patch)
	})
	if err != nil {
		return err
	}
	err = wait.Limit{Duration: min(detachLimit, r.site.Wait.Duration)}.For(ctx, "the volumes of "+node.Name, func(ctx context.Context) error {
		attached, err := r.attachedTo(ctx, node)
		if attached > 0 {
			return fmt.Errorf("%d are still attached", attached)
		}
		return err
	})
	if err != nil {
		r.site.Note("%v", err)
	}
	return context.Cause(ctx)
}
