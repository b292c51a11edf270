// Package local is storage in a directory of each host, by local-path-provisioner.
package local

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Class is the provider's StorageClass.
const Class = "local-path"

const ownProvisioner = "rancher.io/local-path"

type provider struct{ spec *clusterfile.Storage }

// New takes a nil spec if only Evacuate will be called.
func New(spec *clusterfile.Storage) storage.Provider { return provider{spec} }

func (provider) Name() string { return string(clusterfile.ProviderLocal) }

func (p provider) operator() storage.Operator {
	return storage.Operator{Addon: addon.LocalPath, Version: p.spec.Version, Program: "local-path-provisioner", Adapt: p.adapt, Settings: p.spec.Local.Path}
}

// adapt sets the path, and leaves the class to Sync.
func (p provider) adapt(manifest kube.Manifest) (kube.Manifest, error) {
	type nodePaths struct {
		Node  string   `json:"node"`
		Paths []string `json:"paths"`
	}
	config, err := json.Marshal(struct {
		NodePathMap []nodePaths `json:"nodePathMap"`
	}{[]nodePaths{{"DEFAULT_PATH_FOR_NON_LISTED_NODES", []string{p.spec.Local.Path}}}})
	if err != nil {
		return nil, err
	}
	for _, object := range manifest {
		if _, found, _ := unstructured.NestedString(object.Object, "data", "config.json"); found {
			return manifest.Without(kube.StorageClasses.Name), unstructured.SetNestedField(object.Object, string(config), "data", "config.json")
		}
	}
	return nil, errors.New("it has no ConfigMap with a config.json")
}

// PrepareHost has nothing to do: the provisioner makes the directory.
func (provider) PrepareHost(context.Context, *storage.Site, storage.Node) (storage.Plan, error) {
	return storage.Plan{}, nil
}

func (p provider) Install(ctx context.Context, site *storage.Site) (storage.Plan, error) {
	return p.operator().Install(ctx, site)
}

func (p provider) Sync(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	found, err := p.operator().Find(ctx, site)
	if err != nil {
		return plan, err
	}
	class := storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: Class}, Provisioner: provisionerOf(found),
		ReclaimPolicy: new(corev1.PersistentVolumeReclaimDelete), VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
	// The document has no word on these, so a class that the user has tuned keeps them.
	live, err := kube.StorageClasses.Get(ctx, site.API, "", Class)
	if err != nil {
		return plan, err
	}
	if live != nil {
		class.Parameters, class.ReclaimPolicy, class.VolumeBindingMode = live.Parameters, live.ReclaimPolicy, live.VolumeBindingMode
	}
	return plan, storage.EnsureClasses(ctx, site, &plan, p.spec.DefaultClass, class)
}

// provisionerOf allows for upstream's chart, which gives each release a name of its own.
func provisionerOf(found *storage.Installation) string {
	if found == nil {
		return ownProvisioner
	}
	for _, container := range found.Spec.Template.Spec.Containers {
		words := slices.Concat(container.Command, container.Args)
		for i, word := range words {
			if name, given := strings.CutPrefix(word, "--provisioner-name="); given {
				return name
			}
			if word == "--provisioner-name" && i+1 < len(words) {
				return words[i+1]
			}
		}
	}
	return ownProvisioner
}

// Remove deletes no data: a volume that exists needs no provisioner.
func (p provider) Remove(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	found, err := p.operator().Find(ctx, site)
	if found == nil || !found.Ours {
		return plan, err
	}
	plan.Act(func(ctx context.Context) error { return kube.StorageClasses.Delete(ctx, site.API, "", Class) }, "delete StorageClass %s", Class)
	plan.Warn("the local volumes that exist keep working, and their files stay in %s when their claims are deleted", p.spec.Local.Path)
	uninstall, err := p.operator().Uninstall(ctx, site)
	plan.Add(uninstall)
	return plan, err
}

func (p provider) Status(ctx context.Context, site *storage.Site) (status storage.Status, err error) {
	found, err := p.operator().Find(ctx, site)
	if err != nil {
		return status, err
	}
	if status.Version, err = p.operator().Ready(ctx, site); err != nil {
		status.Problems = append(status.Problems, err.Error())
	}
	if status.Classes, err = storage.ClassesOf(ctx, site, provisionerOf(found)); err != nil {
		return status, err
	}
	volumes, err := kube.Volumes.List(ctx, site.API, "", "")
	for _, volume := range volumes {
		if holdsData(&volume) && len(site.Reaching(&volume)) == 0 {
			status.Warnings = append(status.Warnings, "volume "+storage.Describe(&volume)+" is on a host that has left the cluster")
		}
	}
	return status, err
}
