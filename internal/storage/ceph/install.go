package ceph

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/helm"
	"github.com/slipway-k8s/slipway/internal/storage"
)

const (
	// oldestRook is the first whose CephCluster can ask for keys that kernels before 7.0 accept.
	oldestRook = "1.20.5"
	// versionAnnotation is on our toolbox, which is applied last, and so shows an installation to be whole.
	versionAnnotation = "slipway.io/version"
)

var (
	operatorRelease = helm.Release{Name: "rook-ceph", Namespace: defaultNamespace}
	driversRelease  = helm.Release{Name: "ceph-csi-drivers", Namespace: defaultNamespace}
)

func (p provider) Install(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	r, err := p.find(ctx, site)
	if err != nil {
		return plan, err
	}
	release, err := operatorRelease.Find(site.API)
	if err != nil {
		return plan, err
	}
	ref := site.Bundles.Choose(addon.Rook, p.spec.Version)
	if ownOperator := (release != nil && release.Ours) || (release == nil && r.operator == nil && r.ours()); ownOperator {
		err = r.planReleases(&plan, ref, release)
	} else {
		r.planAdoption(&plan, ref)
	}
	if err != nil || len(plan.Obstacles) > 0 {
		return plan, err
	}
	if len(plan.Actions) == 0 && !r.isPaused() && site.API.DeploymentReady(ctx, r.operatorNamespace(), operatorName) == nil {
		return plan, nil
	}
	// An operator that starts without the cluster's identity makes a new one.
	var first storage.Plan
	if err := r.planRestore(ctx, &first); err != nil {
		return plan, err
	}
	r.planResume(&first)
	first.Add(plan)
	if len(plan.Actions) == 0 {
		first.Act(r.awaitOperator, "wait for Rook's operator to be ready")
	}
	return first, nil
}

func (r *rook) planAdoption(plan *storage.Plan, ref addon.Ref) {
	if r.operator == nil {
		obstruct(plan, "ceph-adoption", "start that installation's operator, or remove what is left of it",
			"Rook was installed by other means, and has no Deployment %s", operatorName)
		return
	}
	found := versionOf(imageOf(r.operator))
	if r.spec.Version != "" && r.spec.Version != found {
		plan.Warn("Rook %s was installed by other means, and is used as it is: version %s is ignored", found, r.spec.Version)
	}
	switch {
	case !r.ours() || r.toolbox != nil:
	case storage.Older(found, oldestRook):
		obstruct(plan, "ceph-adoption", "upgrade that Rook, or create a CephCluster for Slipway to adopt",
			"Rook %s was installed by other means, and Slipway makes a CephCluster only with %s or later", found, oldestRook)
	default:
		plan.Actions = append(plan.Actions, r.deployToolbox(ref))
	}
}

func (r *rook) planReleases(plan *storage.Plan, ref addon.Ref, release *helm.Installed) error {
	drivers, err := driversRelease.Find(r.site.API)
	if err != nil {
		return err
	}
	installed, whole, verb := "", "", "install"
	if r.toolbox != nil {
		whole = r.toolbox.Annotations[versionAnnotation]
		installed = whole
	}
	if release != nil {
		installed = strings.TrimPrefix(release.Version, "v")
	}
	if checkVersion(plan, ref, installed); len(plan.Obstacles) > 0 {
		return nil
	}
	if installed != "" && installed != ref.Version {
		verb = "upgrade to"
	}
	operatorDue := r.operator == nil || installed != ref.Version || !release.Has(operatorValues)
	toolboxDue := r.ours() && whole != ref.Version
	if operatorDue {
		plan.Actions = append(plan.Actions, r.deploy(ref, fmt.Sprint(verb, " ", ref), operatorRelease, addon.RookChart, operatorValues))
	}
	if (drivers == nil || drivers.Ours) && (operatorDue || toolboxDue || !drivers.Has(driverValues())) {
		plan.Actions = append(plan.Actions, r.deploy(ref, "install Ceph's CSI drivers", driversRelease, addon.CephDriversChart, driverValues()))
	}
	if toolboxDue {
		plan.Actions = append(plan.Actions, r.deployToolbox(ref))
	}
	return nil
}

func checkVersion(plan *storage.Plan, ref addon.Ref, installed string) {
	from, err := version.ParseGeneric(installed)
	to, otherErr := version.ParseGeneric(ref.Version)
	switch {
	case storage.Older(ref.Version, installed):
		plan.Obstacles = append(plan.Obstacles, storage.Downgrade(ref, installed))
	case storage.Older(ref.Version, oldestRook):
		obstruct(plan, "addon-version", "leave the version out", "Slipway installs Rook %s or later, and not %s", oldestRook, ref.Version)
	case err == nil && otherErr == nil && (to.Major() != from.Major() || to.Minor() > from.Minor()+1):
		obstruct(plan, "addon-version", fmt.Sprintf("apply a version %d.%d.x first", from.Major(), from.Minor()+1),
			"Rook is upgraded one minor version at a time, and not from %s to %s", installed, ref.Version)
	}
}

func (r *rook) deploy(ref addon.Ref, detail string, release helm.Release, chart string, values helm.Values) storage.Action {
	return storage.Action{
		Detail: detail, Bundle: &ref,
		Manifest: func(ctx context.Context) (string, error) {
			content, err := r.site.Bundles.Read(ctx, ref)
			if err != nil {
				return "", err
			}
			return release.Render(ctx, content.Files[chart], values)
		},
		Do: func(ctx context.Context) error {
			content, err := r.site.Bundles.Stock(ctx, ref)
			if err != nil {
				return err
			}
			if err := release.Deploy(ctx, r.site.API, content.Files[chart], values, r.site.Wait.Duration); err != nil {
				return err
			}
			return r.awaitOperator(ctx)
		},
	}
}

func (r *rook) awaitOperator(ctx context.Context) error {
	return r.site.Wait.For(ctx, "Rook's operator", func(ctx context.Context) error {
		return r.site.API.DeploymentReady(ctx, r.operatorNamespace(), operatorName)
	})
}
