package ceph

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

func (r *rook) planClasses(ctx context.Context, plan *storage.Plan) error {
	live, err := kube.StorageClasses.List(ctx, r.site.API, "", "")
	if err != nil {
		return err
	}
	// An adopted installation may have named its drivers otherwise, which its own classes show.
	prefix := r.operatorNamespace()
	for _, class := range live {
		if other, found := strings.CutSuffix(class.Provisioner, blockDriver); found && !r.ours() && class.Parameters["clusterID"] == r.namespace {
			prefix = other
		}
	}
	return storage.EnsureClasses(ctx, r.site, plan, r.spec.DefaultClass,
		r.class(Class, prefix+blockDriver, "rbd", map[string]string{
			"pool": blockPool, "imageFormat": "2", "imageFeatures": "layering", "csi.storage.k8s.io/fstype": "ext4",
		}),
		r.class(filesystemClass, prefix+filesystemDriver, "cephfs", map[string]string{"pool": filesystemData, "fsName": filesystem}))
}

func (r *rook) class(name, provisioner, driver string, own map[string]string) storagev1.StorageClass {
	parameters := map[string]string{"clusterID": r.namespace}
	maps.Copy(parameters, own)
	for operation, role := range map[string]string{"provisioner": "provisioner", "controller-expand": "provisioner", "controller-publish": "provisioner", "node-stage": "node"} {
		parameters["csi.storage.k8s.io/"+operation+"-secret-name"] = "rook-csi-" + driver + "-" + role
		parameters["csi.storage.k8s.io/"+operation+"-secret-namespace"] = r.namespace
	}
	return storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: provisioner, Parameters: parameters, AllowVolumeExpansion: new(true),
		ReclaimPolicy: new(corev1.PersistentVolumeReclaimRetain), VolumeBindingMode: new(storagev1.VolumeBindingImmediate),
	}
}

func cephDriver(name string) bool { return strings.HasSuffix(name, ".csi.ceph.com") }

// volumes are all that this Ceph holds. One in a RADOS namespace or a subvolume group has a hash for its clusterID.
func (r *rook) volumes(ctx context.Context) ([]corev1.PersistentVolume, error) {
	volumes, err := kube.Volumes.List(ctx, r.site.API, "", "")
	return where(volumes, func(volume corev1.PersistentVolume) bool {
		csi := volume.Spec.CSI
		return csi != nil && cephDriver(csi.Driver) &&
			(csi.VolumeAttributes["clusterID"] == r.namespace || (r.clusterCount <= 1 && strings.HasPrefix(csi.Driver, r.operatorNamespace()+".")))
	}), err
}

// inPools reports whether a volume needs one of the pools. Rook names a filesystem's pools after it.
func inPools(volume corev1.PersistentVolume, pools ...string) bool {
	attributes := volume.Spec.CSI.VolumeAttributes
	return slices.ContainsFunc(pools, func(name string) bool {
		return name == attributes["pool"] || name == attributes["dataPool"] || (attributes["fsName"] != "" && strings.HasPrefix(name, attributes["fsName"]+"-"))
	})
}

func describe(volumes []corev1.PersistentVolume) string {
	return strings.Join(each(volumes, func(volume corev1.PersistentVolume) string { return storage.Describe(&volume) }), ", ")
}

// claimsOn goes by the claims, as a retained volume names its old claim, whose name may now be another volume's.
func (r *rook) claimsOn(ctx context.Context, volumes []corev1.PersistentVolume) ([]string, error) {
	claims, err := kube.Claims.List(ctx, r.site.API, "", "")
	claims = where(claims, func(claim corev1.PersistentVolumeClaim) bool {
		return slices.ContainsFunc(volumes, func(volume corev1.PersistentVolume) bool { return volume.Name == claim.Spec.VolumeName })
	})
	return each(claims, func(claim corev1.PersistentVolumeClaim) string { return claim.Namespace + "/" + claim.Name }), err
}
