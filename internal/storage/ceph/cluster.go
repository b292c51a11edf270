package ceph

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// newCluster has no disks yet. They are handed over one host at a time, each right after a look at it.
func (r *rook) newCluster(image string, monitors int) *cephCluster {
	cluster := &cephCluster{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.name, Labels: map[string]string{ownLabel: "true"}}}
	spec := &cluster.Spec
	spec.CephVersion.Image, spec.DataDirHostPath = image, defaultDataDir
	spec.Mon, spec.Mgr = daemons{Count: monitors}, daemons{Count: 2, AllowMultiplePerNode: true}
	spec.Storage.UseAllNodes, spec.Storage.UseAllDevices = new(false), new(false)
	spec.PriorityClassNames = map[string]string{"mon": nodeCritical, "osd": nodeCritical, "mgr": clusterCritical}
	spec.DisruptionManagement.ManagePodBudgets = true
	// Any node that joins later must be able to mount volumes, and kernels before 7.0 know no other type.
	spec.Security.Cephx.CSI.KeyType = "aes"
	return cluster
}

func (r *rook) planCreation(plan *storage.Plan, monitors int) {
	plan.Actions = append(plan.Actions, storage.Action{
		Detail: fmt.Sprintf("create %s, and wait for a quorum of its monitors (%d)", r, monitors),
		Manifest: func(ctx context.Context) (text string, err error) {
			toolbox := r.toolbox
			if toolbox == nil {
				if toolbox, err = r.renderToolbox(ctx, r.site.Bundles.Choose(addon.Rook, r.spec.Version), r.site.Bundles.Read); err != nil {
					return "", err
				}
			}
			return clusters.Manifest(r.newCluster(imageOf(toolbox), monitors))
		},
		Do: func(ctx context.Context) error {
			toolbox, err := kube.Deployments.Get(ctx, r.site.API, r.namespace, toolboxName)
			if toolbox == nil {
				return errors.Join(errors.New("the installation of Rook is not finished"), err)
			}
			err = r.site.Retry(ctx, "the CephCluster to be accepted", func(ctx context.Context) error {
				return clusters.Apply(ctx, r.site.API, r.newCluster(imageOf(toolbox), monitors))
			})
			if err != nil {
				return err
			}
			return r.reseat(ctx, monitors)
		},
	})
}

// planSettings keeps our CephCluster to the named disks, and its Ceph at least as new as the toolbox's.
func (r *rook) planSettings(ctx context.Context, plan *storage.Plan) error {
	spec := r.cluster.Spec
	if ptr.Deref(spec.Storage.UseAllNodes, false) || ptr.Deref(spec.Storage.UseAllDevices, false) {
		plan.Act(func(ctx context.Context) error {
			return r.edit(ctx, func(_, patch *cephCluster) error {
				patch.Spec.Storage.UseAllNodes, patch.Spec.Storage.UseAllDevices = new(false), new(false)
				return nil
			})
		}, "keep Rook from taking disks that the Clusterfile does not name")
	}
	image := spec.CephVersion.Image
	if r.toolbox != nil && r.toolbox.Labels[ownLabel] != "" && storage.Older(versionOf(image), versionOf(imageOf(r.toolbox))) {
		image = imageOf(r.toolbox)
	}
	behind, err := r.behind(ctx, image)
	if image != spec.CephVersion.Image || behind > 0 {
		plan.Act(func(ctx context.Context) error { return r.upgrade(ctx, image) }, "upgrade Ceph to %s", versionOf(image))
	}
	return err
}

// behind counts the OSDs, which Rook upgrades last, that run another image. It passes over the nodes that Rook does.
func (r *rook) behind(ctx context.Context, image string) (int, error) {
	deployments, err := r.osdDeployments(ctx)
	return len(where(deployments, func(deployment appsv1.Deployment) bool {
		return imageOf(&deployment) != image && r.provisions(r.node(pinnedTo(deployment)))
	})), err
}

func (r *rook) upgrade(ctx context.Context, image string) error {
	err := r.edit(ctx, func(_, patch *cephCluster) error {
		patch.Spec.CephVersion.Image = image
		return nil
	})
	if err != nil {
		return err
	}
	return r.site.AwaitMove(ctx, "Ceph's upgrade", func(ctx context.Context) (int64, error) {
		behind, err := r.behind(ctx, image)
		if err != nil || behind == 0 {
			return -1, err
		}
		return int64(behind), fmt.Errorf("%d OSDs run the old version%s", behind, r.trouble(ctx))
	})
}
