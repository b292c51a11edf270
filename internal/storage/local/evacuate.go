package local

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// Evacuate can move nothing. It guards every volume that is tied to a leaving host, whoever made it.
func (provider) Evacuate(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	volumes, err := kube.Volumes.List(ctx, site.API, "", "")
	if err != nil {
		return plan, err
	}
	lost := map[string][]string{}
	for _, volume := range volumes {
		if !holdsData(&volume) || slices.Contains(site.Moved, storage.ClaimOf(&volume)) {
			continue
		}
		holders, err := holdersOf(ctx, site, &volume)
		if err != nil {
			return plan, err
		}
		for _, node := range holders {
			lost[node] = append(lost[node], storage.Describe(&volume))
		}
	}
	for _, node := range site.Leaving() {
		switch names := strings.Join(lost[node.Name], ", "); {
		case names == "":
		case node.Dead:
			plan.Losses = append(plan.Losses, storage.Loss{
				Host: node.IP, Problem: "had the only copy of the local volumes " + names, Remedy: "bring the host back as it was",
			})
		case !node.Returns:
			plan.Losses = append(plan.Losses, storage.Loss{
				Host: node.IP, Problem: "holds the only copy of the local volumes " + names, Remedy: "copy what you need and delete the volumes' claims",
			})
		case node.Tainted:
			plan.Warn("%s comes back tainted, and only pods that tolerate that can then use the local volumes %s", node.IP, names)
		}
	}
	return plan, nil
}

// holdsData is false for a volume that was never claimed, and for one whose deletion the user has asked for.
func holdsData(volume *corev1.PersistentVolume) bool {
	discarded := volume.Status.Phase == corev1.VolumeReleased || volume.Status.Phase == corev1.VolumeFailed
	return volume.Spec.ClaimRef != nil && (!discarded || volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete)
}

// holdersOf names the nodes whose going would put a volume's data out of reach.
func holdersOf(ctx context.Context, site *storage.Site, volume *corev1.PersistentVolume) (nodes []string, err error) {
	if site.Stranded(volume) {
		for _, node := range site.Reaching(volume) {
			nodes = append(nodes, node.Name)
		}
		return nodes, nil
	}
	if volume.Spec.HostPath == nil || volume.Spec.NodeAffinity != nil {
		return nil, nil
	}
	// Such a volume can be mounted anywhere, but is empty except where its pods have run.
	pods, err := kube.Pods.List(ctx, site.API, volume.Spec.ClaimRef.Namespace, "")
	for _, pod := range pods {
		mounts := slices.ContainsFunc(pod.Spec.Volumes, func(mounted corev1.Volume) bool {
			return mounted.PersistentVolumeClaim != nil && mounted.PersistentVolumeClaim.ClaimName == volume.Spec.ClaimRef.Name
		})
		if mounts && !slices.Contains(nodes, pod.Spec.NodeName) {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	return nodes, err
}
