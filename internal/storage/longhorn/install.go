package longhorn

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/helm"
	"github.com/slipway-k8s/slipway/internal/storage"
)

var release = helm.Release{Name: "longhorn", Namespace: ownNamespace}

// chartValues leave out all that Sync manages, so that scaling needs no upgrade of the release.
type chartValues struct {
	// Longhorn's own class would be a second default, with three replicas on any number of nodes.
	Persistence struct {
		CreateStorageClass bool `json:"createStorageClass"`
		DefaultClass       bool `json:"defaultClass"`
	} `json:"persistence"`
	DefaultSettings struct {
		DataPath       string `json:"defaultDataPath,omitempty"`
		UpgradeChecker bool   `json:"upgradeChecker"`
		NodeDownPolicy string `json:"nodeDownPodDeletionPolicy"`
		EngineUpgrades int    `json:"concurrentAutomaticEngineUpgradePerNodeLimit"`
	} `json:"defaultSettings"`
}

func (p provider) values() helm.Values {
	var values chartValues
	values.DefaultSettings.DataPath = p.spec.Longhorn.Path
	// Otherwise the pods of a dead node hold on to their volumes for good.
	values.DefaultSettings.NodeDownPolicy = "delete-both-statefulset-and-deployment-pod"
	// Otherwise volumes keep the engine of the version that made them.
	values.DefaultSettings.EngineUpgrades = 1
	return helm.ValuesOf(values)
}

// installation has no manager before the chart is applied, and late in an uninstall.
type installation struct {
	manager *manager
	release *helm.Installed
}

func findInstallation(ctx context.Context, site *storage.Site) (found installation, err error) {
	if found.manager, err = findManager(ctx, site); err == nil {
		found.release, err = release.Find(site.API)
	}
	return found, err
}

func (i installation) ours() bool {
	return i.release != nil && i.release.Ours && i.manager.namespace() == ownNamespace
}

func (p provider) Install(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	found, err := findInstallation(ctx, site)
	if err != nil {
		return plan, err
	}
	ref := site.Bundles.Choose(addon.Longhorn, p.spec.Version)
	switch {
	case found.manager != nil && !found.ours():
		if installed := found.manager.version(); p.spec.Version != "" && p.spec.Version != installed {
			plan.Warn("longhorn %s was installed by other means, and is used as it is: version %s is ignored", installed, p.spec.Version)
		}
	case found.manager == nil || found.release.Version != ref.Version || !found.release.Has(p.values()):
		if plan.Obstacles = deployObstacles(site, found, ref); len(plan.Obstacles) == 0 {
			plan.Actions = append(plan.Actions, p.deploy(site, found, ref))
		}
		return plan, nil
	}
	if running(ctx, site) != nil {
		plan.Act(func(ctx context.Context) error { return awaitRunning(ctx, site) }, "wait for longhorn to be ready")
	}
	return plan, nil
}

// deployObstacles go by the manager's version, as the release's last revision may be an upgrade that never took place.
func deployObstacles(site *storage.Site, found installation, ref addon.Ref) []storage.Obstacle {
	switch {
	case found.release != nil && !found.ours():
		return []storage.Obstacle{{
			Check: "addon-foreign", Problem: "a Helm release of longhorn exists that Slipway did not install, and it has no manager",
			Remedy: fmt.Sprintf("repair it, or run `helm uninstall -n %s %s`", release.Namespace, release.Name),
		}}
	case found.manager == nil && len(site.Where(storage.Node.Eligible)) == 0:
		return []storage.Obstacle{{
			Check: "storage-nodes", Problem: "longhorn has nowhere to run, as every node is tainted", Remedy: "add a node without taints",
		}}
	case found.manager == nil:
		return nil
	case storage.Older(ref.Version, found.manager.version()):
		return []storage.Obstacle{storage.Downgrade(ref, found.manager.version())}
	}
	installed, err := version.ParseGeneric(found.manager.version())
	if err != nil || storage.Older(ref.Version, version.MajorMinor(installed.Major(), installed.Minor()+2).String()) {
		return nil
	}
	return []storage.Obstacle{{
		Check: "addon-version", Problem: fmt.Sprintf("longhorn cannot skip a minor version on its way from %s to %s", installed, ref.Version),
		Remedy: fmt.Sprintf("apply a version %d.%d.x first", installed.Major(), installed.Minor()+1),
	}}
}

func (p provider) deploy(site *storage.Site, found installation, ref addon.Ref) storage.Action {
	detail := fmt.Sprint("install ", ref)
	switch {
	case found.manager == nil:
	case found.manager.version() != ref.Version:
		detail = fmt.Sprintf("upgrade longhorn from %s to %s", found.manager.version(), ref.Version)
	case found.release.Complete:
		detail = fmt.Sprint("update the settings of ", ref)
	default:
		detail = fmt.Sprint("finish installing ", ref)
	}
	return storage.Action{
		Detail: detail, Bundle: &ref,
		Manifest: func(ctx context.Context) (string, error) {
			content, err := site.Bundles.Read(ctx, ref)
			if err != nil {
				return "", err
			}
			return release.Render(ctx, content.Files[addon.LonghornChart], p.values())
		},
		Do: func(ctx context.Context) error {
			content, err := site.Bundles.Stock(ctx, ref)
			if err != nil {
				return err
			}
			if err := release.Deploy(ctx, site.API, content.Files[addon.LonghornChart], p.values(), site.Wait.Duration); err != nil {
				return err
			}
			return awaitRunning(ctx, site)
		},
	}
}

func awaitRunning(ctx context.Context, site *storage.Site) error {
	return site.Wait.For(ctx, "longhorn", func(ctx context.Context) error { return running(ctx, site) })
}
