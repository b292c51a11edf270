package ceph

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// Remove takes from an adopted cluster only Slipway's classes and pools, and their volumes.
func (p provider) Remove(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	r, err := p.find(ctx, site)
	if err != nil {
		return plan, err
	}
	r.planResume(&plan)
	for _, step := range []func(context.Context, *storage.Plan) error{r.planClassRemoval, r.planVolumeRemoval, r.planDataRemoval, r.planUninstall} {
		if err := step(ctx, &plan); err != nil {
			return plan, err
		}
	}
	return plan, nil
}

func (r *rook) ownClasses(ctx context.Context) (names []string, err error) {
	classes, err := kube.StorageClasses.List(ctx, r.site.API, "", "")
	for _, class := range classes {
		if (class.Name == Class || class.Name == filesystemClass) && cephDriver(class.Provisioner) {
			names = append(names, class.Name)
		}
	}
	return names, err
}

func (r *rook) planClassRemoval(ctx context.Context, plan *storage.Plan) error {
	names, err := r.ownClasses(ctx)
	for _, name := range names {
		plan.Act(func(ctx context.Context) error { return kube.StorageClasses.Delete(ctx, r.site.API, "", name) }, "delete StorageClass %s", name)
	}
	return err
}

func (r *rook) planVolumeRemoval(ctx context.Context, plan *storage.Plan) error {
	volumes, err := r.volumes(ctx)
	if r.cluster == nil || !r.ours() {
		volumes = where(volumes, func(volume corev1.PersistentVolume) bool { return inPools(volume, blockPool, filesystemData) })
	}
	if len(volumes) == 0 {
		return err
	}
	pods, err := kube.Pods.List(ctx, r.site.API, "", "")
	if err != nil {
		return err
	}
	claims, err := r.claimsOn(ctx, volumes)
	if err != nil {
		return err
	}
	if users := where(pods, func(pod corev1.Pod) bool { return !finished(pod) && usesAny(pod, claims) }); len(users) > 0 {
		obstruct(plan, "ceph-in-use", "delete those workloads first", "Ceph's volumes are in use by %s",
			strings.Join(each(users, func(pod corev1.Pod) string { return "pod " + pod.Namespace + "/" + pod.Name }), ", "))
	}
	for _, volume := range volumes {
		plan.Losses = append(plan.Losses, storage.Loss{Problem: "removing Ceph deletes the volume " + storage.Describe(&volume), Remedy: "copy its data away first"})
	}
	plan.Act(func(ctx context.Context) error { return r.deleteVolumes(ctx, volumes) }, "delete Ceph's volumes and their claims (%d)", len(volumes))
	return nil
}

func finished(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func usesAny(pod corev1.Pod, claims []string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		if volume.Ephemeral != nil {
			return slices.Contains(claims, pod.Namespace+"/"+pod.Name+"-"+volume.Name)
		}
		return volume.PersistentVolumeClaim != nil && slices.Contains(claims, pod.Namespace+"/"+volume.PersistentVolumeClaim.ClaimName)
	})
}

func (r *rook) deleteVolumes(ctx context.Context, volumes []corev1.PersistentVolume) error {
	for _, volume := range volumes {
		// A retained volume names its old claim, whose name may now be another volume's.
		if ref := volume.Spec.ClaimRef; ref != nil {
			claim, err := kube.Claims.Get(ctx, r.site.API, ref.Namespace, ref.Name)
			if claim != nil && claim.Spec.VolumeName == volume.Name {
				err = kube.Claims.Delete(ctx, r.site.API, ref.Namespace, ref.Name)
			}
			if err != nil {
				return err
			}
		}
		if err := kube.Volumes.Delete(ctx, r.site.API, "", volume.Name); err != nil {
			return err
		}
	}
	for _, volume := range volumes {
		if err := awaitGone(ctx, r, kube.Volumes, "", volume.Name); err != nil {
			return err
		}
	}
	return nil
}

func awaitGone[T any](ctx context.Context, r *rook, kind kube.Kind[T], namespace, name string) error {
	return r.site.Wait.For(ctx, fmt.Sprintf("%s %s to go", kind.Name, name), func(ctx context.Context) error {
		object, err := kind.Get(ctx, r.site.API, namespace, name)
		if object != nil {
			return fmt.Errorf("it is still there%s", r.trouble(ctx))
		}
		return err
	})
}
