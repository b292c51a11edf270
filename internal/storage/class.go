package storage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/kube"
)

const (
	defaultAnnotation     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultAnnotation = "storageclass.beta.kubernetes.io/is-default-class"
)

// IsDefault reports whether claims that name no class get this one.
func IsDefault(class storagev1.StorageClass) bool {
	return class.Annotations[defaultAnnotation] == "true" || class.Annotations[betaDefaultAnnotation] == "true"
}

// EnsureClasses adds the actions that put a provider's classes in place. Each must spell out its
// reclaim policy and binding mode. The first may become the default, as clusterfile.Storage.DefaultClass says.
func EnsureClasses(ctx context.Context, site *Site, plan *Plan, wantDefault *bool, classes ...storagev1.StorageClass) error {
	live, err := kube.StorageClasses.List(ctx, site.API, "", "")
	if err != nil {
		return err
	}
	isDefault, rivals := chooseDefault(live, classes[0].Name, wantDefault)
	metav1.SetMetaDataAnnotation(&classes[0].ObjectMeta, defaultAnnotation, strconv.FormatBool(isDefault))
	for _, class := range classes {
		if err := ensureClass(ctx, site, plan, class, live); err != nil {
			return err
		}
	}
	if ptr.Deref(wantDefault, false) {
		for _, rival := range rivals {
			plan.Act(func(ctx context.Context) error { return demote(ctx, site, rival) }, "make StorageClass %s no longer the default", rival)
		}
	}
	return nil
}

// WillBeDefault reports whether EnsureClasses leaves a class the default.
func WillBeDefault(ctx context.Context, site *Site, name string, wantDefault *bool) (bool, error) {
	live, err := kube.StorageClasses.List(ctx, site.API, "", "")
	isDefault, _ := chooseDefault(live, name, wantDefault)
	return isDefault, err
}

// chooseDefault also names the other classes that are defaults now.
func chooseDefault(live []storagev1.StorageClass, name string, wantDefault *bool) (isDefault bool, rivals []string) {
	for _, class := range live {
		if class.Name == name {
			isDefault = IsDefault(class)
		} else if IsDefault(class) {
			rivals = append(rivals, class.Name)
		}
	}
	return ptr.Deref(wantDefault, isDefault || len(rivals) == 0), rivals
}

// ensureClass makes a class anew if a field changes that Kubernetes keeps fixed. Its volumes do not notice.
func ensureClass(ctx context.Context, site *Site, plan *Plan, class storagev1.StorageClass, live []storagev1.StorageClass) error {
	i := slices.IndexFunc(live, func(other storagev1.StorageClass) bool { return other.Name == class.Name })
	if i < 0 {
		return Ensure(ctx, site, plan, kube.StorageClasses, &class, "create StorageClass %s", class.Name)
	}
	old := live[i]
	if old.Provisioner != class.Provisioner {
		plan.Obstacles = append(plan.Obstacles, Obstacle{
			Check: "storage-class", Problem: fmt.Sprintf("StorageClass %s exists, and belongs to %s", class.Name, old.Provisioner),
			Remedy: "delete that class, whose volumes keep working, or choose another provider",
		})
		return nil
	}
	if maps.Equal(old.Parameters, class.Parameters) && ptr.Equal(old.ReclaimPolicy, class.ReclaimPolicy) && ptr.Equal(old.VolumeBindingMode, class.VolumeBindingMode) {
		return Ensure(ctx, site, plan, kube.StorageClasses, &class, "update StorageClass %s", class.Name)
	}
	plan.Actions = append(plan.Actions, Action{
		Detail:   fmt.Sprintf("create StorageClass %s anew, with its new parameters", class.Name),
		Manifest: func(context.Context) (string, error) { return kube.StorageClasses.Manifest(&class) },
		Do: func(ctx context.Context) error {
			if err := kube.StorageClasses.Delete(ctx, site.API, "", class.Name); err != nil {
				return err
			}
			return kube.StorageClasses.Apply(ctx, site.API, &class)
		},
	})
	return nil
}

func demote(ctx context.Context, site *Site, class string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "false", %q: null}}}`, defaultAnnotation, betaDefaultAnnotation)
	return kube.StorageClasses.PatchJSON(ctx, site.API, "", class, patch)
}

// ClassesOf names the StorageClasses of these provisioners.
func ClassesOf(ctx context.Context, site *Site, provisioners ...string) (names []string, err error) {
	classes, err := kube.StorageClasses.List(ctx, site.API, "", "")
	for _, class := range classes {
		if slices.Contains(provisioners, class.Provisioner) {
			names = append(names, class.Name)
		}
	}
	return names, err
}
