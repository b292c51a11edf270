package ceph

import (
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/helm"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

const cleanupJobs = "app=rook-ceph-cleanup"

func (r *rook) planDataRemoval(ctx context.Context, plan *storage.Plan) error {
	var own []part
	var others []string
	for _, kind := range []kube.Kind[resource]{subvolumeGroups, filesystems, blockPools, objectStores} {
		objects, err := kind.List(ctx, r.site.API, r.namespace, "")
		if err != nil {
			return err
		}
		for _, object := range objects {
			if p := (part{kind, object}); slices.Contains(each(r.parts(0), part.String), p.String()) {
				own = append(own, p)
			} else {
				others = append(others, p.String())
			}
		}
	}
	switch {
	case r.cluster != nil && r.ours():
		if len(others) > 0 {
			obstruct(plan, "ceph-in-use", "delete that first", "Ceph also holds %s, which Slipway did not make", strings.Join(others, ", "))
		}
		plan.Losses = append(plan.Losses, storage.Loss{Problem: "removing Ceph wipes its disks, with any data whose volume is gone", Remedy: "copy what is needed away first"})
		plan.Act(func(ctx context.Context) error { return r.destroy(ctx, own) }, "delete %s, and let Rook wipe its disks and %s", r, r.dataDir())
	case len(own) > 0:
		plan.Losses = append(plan.Losses, storage.Loss{Problem: "removing Ceph deletes Slipway's pools, with any data whose volume is gone", Remedy: "copy what is needed away first"})
		plan.Act(func(ctx context.Context) error { return r.deleteParts(ctx, own) }, "delete Slipway's pools")
	}
	return nil
}

// deleteParts lifts the guards by which Rook keeps what is not empty.
func (r *rook) deleteParts(ctx context.Context, parts []part) error {
	for _, p := range parts {
		patch := resource{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"rook.io/force-deletion": "true"}}}
		if p.kind == filesystems {
			patch.Spec.PreserveFilesystemOnDelete = new(false)
		}
		live, err := p.kind.Get(ctx, r.site.API, r.namespace, p.object.Name)
		if live != nil && live.DeletionTimestamp == nil {
			if err = p.kind.Patch(ctx, r.site.API, r.namespace, live.Name, &patch); err == nil {
				err = p.kind.Delete(ctx, r.site.API, r.namespace, live.Name)
			}
		}
		if err == nil {
			err = awaitGone(ctx, r, p.kind, r.namespace, p.object.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// destroy deletes the cluster before its pools, as Rook then lets them go without emptying them.
func (r *rook) destroy(ctx context.Context, parts []part) error {
	deployments, err := r.osdDeployments(ctx)
	if err != nil {
		return err
	}
	hosts := where(distinct(each(deployments, pinnedTo)), func(host string) bool { return r.provisions(r.node(host)) })
	err = r.edit(ctx, func(_, patch *cephCluster) error {
		patch.Spec.CleanupPolicy.Confirmation = "yes-really-destroy-data"
		return nil
	})
	if err != nil {
		return err
	}
	if err := clusters.Delete(ctx, r.site.API, r.namespace, r.name); err != nil {
		return err
	}
	if err := r.deleteParts(ctx, parts); err != nil {
		return err
	}
	if err := awaitGone(ctx, r, clusters, r.namespace, r.name); err != nil {
		return err
	}
	return r.site.Wait.For(ctx, "Rook to wipe the disks", func(ctx context.Context) error {
		started, err := jobs.List(ctx, r.site.API, r.namespace, cleanupJobs)
		done := each(where(started, func(job batchv1.Job) bool { return job.Status.Succeeded > 0 }), func(job batchv1.Job) string {
			return job.Spec.Template.Spec.NodeSelector[corev1.LabelHostname]
		})
		if left := where(hosts, func(host string) bool { return !slices.Contains(done, host) }); err == nil && len(left) > 0 {
			return fmt.Errorf("no clean-up job has finished on %s%s", strings.Join(left, ", "), r.trouble(ctx))
		}
		return err
	})
}

// planUninstall leaves the CRDs and the namespace, and an operator that serves somebody else's cluster.
func (r *rook) planUninstall(ctx context.Context, plan *storage.Plan) error {
	id, err := r.readIdentity(ctx)
	if err != nil || !r.ours() {
		return err
	}
	if id.kept != nil {
		if r.cluster == nil {
			plan.Losses = append(plan.Losses, storage.Loss{Problem: "removing Ceph deletes the last copy of the keys to its disks", Remedy: "save the " + copyPlace + " first"})
		}
		plan.Act(func(ctx context.Context) error {
			return kube.Secrets.Delete(ctx, r.site.API, metav1.NamespaceSystem, copyName)
		}, "delete the %s", copyPlace)
	}
	if r.toolbox != nil && r.toolbox.Labels[ownLabel] != "" {
		plan.Act(r.deleteToolbox, "delete Rook's toolbox and its finished clean-up jobs")
	}
	if r.clusterCount > 1 {
		plan.Warn("Rook stays installed, as it runs other CephClusters")
		return nil
	}
	for _, release := range []helm.Release{driversRelease, operatorRelease} {
		found, err := release.Find(r.site.API)
		if err != nil {
			return err
		}
		if found != nil && found.Ours {
			plan.Act(func(ctx context.Context) error { return release.Uninstall(ctx, r.site.API, r.site.Wait.Duration) }, "uninstall the Helm release %s", release.Name)
		}
	}
	return nil
}

// deleteToolbox takes the jobs along, or a later removal would take them for its own.
func (r *rook) deleteToolbox(ctx context.Context) error {
	started, err := jobs.List(ctx, r.site.API, r.namespace, cleanupJobs)
	for _, job := range started {
		if err == nil && job.Status.Succeeded > 0 {
			err = jobs.Delete(ctx, r.site.API, r.namespace, job.Name)
		}
	}
	if err != nil {
		return err
	}
	return kube.Deployments.Delete(ctx, r.site.API, r.namespace, toolboxName)
}
