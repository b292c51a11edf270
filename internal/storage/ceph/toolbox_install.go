package ceph

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/helm"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// deployToolbox does not wait, as the pod starts only once a CephCluster has keys.
func (r *rook) deployToolbox(ref addon.Ref) storage.Action {
	return storage.Action{
		Detail: "install Rook's toolbox", Bundle: &ref,
		Manifest: func(ctx context.Context) (string, error) {
			toolbox, err := r.renderToolbox(ctx, ref, r.site.Bundles.Read)
			if err != nil {
				return "", err
			}
			return kube.Deployments.Manifest(toolbox)
		},
		Do: func(ctx context.Context) error {
			toolbox, err := r.renderToolbox(ctx, ref, r.site.Bundles.Stock)
			if err != nil {
				return err
			}
			return kube.Deployments.Apply(ctx, r.site.API, toolbox)
		},
	}
}

func (r *rook) renderToolbox(ctx context.Context, ref addon.Ref, open func(context.Context, addon.Ref) (*addon.Content, error)) (*appsv1.Deployment, error) {
	content, err := open(ctx, ref)
	if err != nil {
		return nil, err
	}
	text, err := helm.Release{Name: "rook-ceph-cluster", Namespace: r.namespace}.Render(ctx, content.Files[addon.CephClusterChart], toolboxValues)
	if err != nil {
		return nil, err
	}
	manifest, err := kube.ParseManifest([]byte(text))
	for _, object := range manifest {
		if object.GetKind() == kube.Deployments.Name && object.GetName() == toolboxName {
			var toolbox appsv1.Deployment
			err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &toolbox)
			metav1.SetMetaDataAnnotation(&toolbox.ObjectMeta, versionAnnotation, ref.Version)
			metav1.SetMetaDataLabel(&toolbox.ObjectMeta, ownLabel, "true")
			return &toolbox, err
		}
	}
	return nil, errors.Join(fmt.Errorf("the cluster chart of %s has no toolbox", ref), err)
}
