package storage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/kube"
)

// These are on the Deployment of an operator that Slipway installed.
const (
	versionAnnotation  = "slipway.io/version"
	settingsAnnotation = "slipway.io/settings"
)

// Operator is an add-on that comes as a release manifest with one Deployment.
type Operator struct {
	Addon addon.Name
	// Version is the Clusterfile's, and may be empty.
	Version string
	// Program is the last part of its container image's name, by which any installation is recognised.
	Program string
	// Adapt, if set, edits the manifest. Settings must change whenever its result would.
	Adapt    func(kube.Manifest) (kube.Manifest, error)
	Settings string
}

// Installation is an operator's Deployment.
type Installation struct {
	*appsv1.Deployment
	Version string
	Ours    bool
}

// Find returns nil if the operator is not installed. Its CRDs alone do not count.
func (o Operator) Find(ctx context.Context, site *Site) (*Installation, error) {
	deployments, err := kube.Deployments.List(ctx, site.API, "", "")
	for i, deployment := range deployments {
		for _, container := range deployment.Spec.Template.Spec.Containers {
			name, _, _ := strings.Cut(container.Image, "@")
			if program, tag, _ := strings.Cut(path.Base(name), ":"); program == o.Program && deployment.DeletionTimestamp == nil {
				installed := deployment.Annotations[versionAnnotation]
				return &Installation{&deployments[i], cmp.Or(installed, strings.TrimPrefix(tag, "v")), installed != ""}, nil
			}
		}
	}
	return nil, err
}

// Install is Provider.Install.
func (o Operator) Install(ctx context.Context, site *Site) (plan Plan, err error) {
	found, err := o.Find(ctx, site)
	if err != nil {
		return plan, err
	}
	ref := site.Bundles.Choose(o.Addon, o.Version)
	switch {
	case found == nil:
		plan.Actions = append(plan.Actions, o.deploy(site, ref, "install"))
		return plan, nil
	case !found.Ours:
		if o.Version != "" && o.Version != found.Version {
			plan.Warn("%s %s was installed by other means, and is used as it is: version %s is ignored", o.Addon, found.Version, o.Version)
		}
	case Older(ref.Version, found.Version):
		plan.Obstacles = append(plan.Obstacles, Downgrade(ref, found.Version))
		return plan, nil
	case found.Version != ref.Version || found.Annotations[settingsAnnotation] != o.Settings:
		plan.Actions = append(plan.Actions, o.deploy(site, ref, "update"))
		return plan, nil
	}
	if site.API.DeploymentReady(ctx, found.Namespace, found.Name) != nil {
		plan.Act(func(ctx context.Context) error { return o.await(ctx, site) }, "wait for %s to be ready", o.Addon)
	}
	return plan, nil
}

// Older compares versions, and is false if either cannot be read.
func Older(a, b string) bool {
	first, err := version.ParseGeneric(a)
	second, otherErr := version.ParseGeneric(b)
	return err == nil && otherErr == nil && first.LessThan(second)
}

// Downgrade refuses an earlier version, which may not read what the installed one has stored.
func Downgrade(wanted addon.Ref, installed string) Obstacle {
	return Obstacle{
		Check: "addon-version", Problem: fmt.Sprintf("%s cannot go back from %s to %s", wanted.Name, installed, wanted.Version),
		Remedy: "leave the version out, or give " + installed + " or later",
	}
}

func (o Operator) deploy(site *Site, ref addon.Ref, verb string) Action {
	return Action{
		Detail: fmt.Sprint(verb, " ", ref), Bundle: &ref,
		Manifest: func(ctx context.Context) (string, error) {
			manifest, err := o.manifest(ctx, ref, site.Bundles.Read)
			if err != nil {
				return "", err
			}
			return manifest.YAML()
		},
		Do: func(ctx context.Context) error {
			manifest, err := o.manifest(ctx, ref, site.Bundles.Stock)
			if err != nil {
				return err
			}
			if err := site.API.ApplyManifest(ctx, manifest); err != nil {
				return err
			}
			return o.await(ctx, site)
		},
	}
}

// manifest has the Deployment last, so that finding it means that the rest is there.
func (o Operator) manifest(ctx context.Context, ref addon.Ref, open func(context.Context, addon.Ref) (*addon.Content, error)) (kube.Manifest, error) {
	content, err := open(ctx, ref)
	if err != nil {
		return nil, err
	}
	manifest, err := kube.ParseManifest(content.Files[addon.ManifestFile])
	if err == nil && o.Adapt != nil {
		manifest, err = o.Adapt(manifest)
	}
	if err != nil {
		return nil, fmt.Errorf("the manifest of %s: %w", ref, err)
	}
	ordered := manifest.Without(kube.Deployments.Name)
	for _, object := range manifest {
		if !slices.Contains(ordered, object) {
			annotations := map[string]string{versionAnnotation: ref.Version, settingsAnnotation: o.Settings}
			maps.Copy(annotations, object.GetAnnotations())
			object.SetAnnotations(annotations)
			ordered = append(ordered, object)
		}
	}
	return ordered, nil
}

func (o Operator) await(ctx context.Context, site *Site) error {
	return site.Wait.For(ctx, string(o.Addon), func(ctx context.Context) error {
		_, err := o.Ready(ctx, site)
		return err
	})
}

// Ready gives the installed version, with an error unless the operator runs.
func (o Operator) Ready(ctx context.Context, site *Site) (string, error) {
	found, err := o.Find(ctx, site)
	if found == nil {
		return "", cmp.Or(err, fmt.Errorf("%s is not installed", o.Addon))
	}
	return found.Version, site.API.DeploymentReady(ctx, found.Namespace, found.Name)
}

// Uninstall removes an operator that Slipway installed, but for its CRDs and namespace, which may hold the user's objects.
func (o Operator) Uninstall(ctx context.Context, site *Site) (plan Plan, err error) {
	found, err := o.Find(ctx, site)
	if found == nil || !found.Ours {
		return plan, err
	}
	ref := addon.Ref{Name: o.Addon, Version: found.Version}
	plan.Act(func(ctx context.Context) error {
		manifest, err := o.manifest(ctx, ref, site.Bundles.Read)
		if err != nil {
			return err
		}
		// The Deployment goes last, as it is how the next run would know that there is more to remove.
		slices.Reverse(manifest)
		return site.API.DeleteManifest(ctx, manifest.Without("CustomResourceDefinition", kube.Namespaces.Name))
	}, "uninstall %s", ref)
	return plan, nil
}
