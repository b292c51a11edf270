package helm

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	helmkube "helm.sh/helm/v4/pkg/kube"
	releasecommon "helm.sh/helm/v4/pkg/release/common"

	"github.com/slipway-k8s/slipway/internal/kube"
)

const revisionsKept = 5

// Deploy installs or upgrades the release from a packed chart. It waits only for the chart's hooks, each up to hookLimit.
// The caller holds the cluster's lock, so a revision that is still pending is one that was interrupted.
func (r Release) Deploy(ctx context.Context, api *kube.Client, archive []byte, values Values, hookLimit time.Duration) error {
	if err := r.deploy(ctx, api, archive, values, hookLimit); err != nil {
		return fmt.Errorf("deploying Helm release %s: %w", r.Name, err)
	}
	return nil
}

func (r Release) deploy(ctx context.Context, api *kube.Client, archive []byte, values Values, hookLimit time.Duration) error {
	chart, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	settings, err := values.decode()
	if err != nil {
		return err
	}
	configuration, err := connect(api, r.Namespace)
	if err != nil {
		return err
	}
	last, err := r.last(configuration)
	if err != nil {
		return err
	}
	labels, waitOptions := map[string]string{ownLabel: "true"}, []helmkube.WaitOption{helmkube.WithWaitContext(ctx)}
	if last == nil {
		install := action.NewInstall(configuration)
		install.ReleaseName, install.Namespace, install.CreateNamespace, install.Labels = r.Name, r.Namespace, true, labels
		install.WaitStrategy, install.WaitOptions, install.Timeout = helmkube.HookOnlyStrategy, waitOptions, hookLimit
		install.TakeOwnership, install.ForceConflicts = true, true // CRDs outlive an uninstall
		_, err = install.RunWithContext(ctx, chart, settings)
		return err
	}
	if status := last.Info.Status; status != releasecommon.StatusDeployed && status != releasecommon.StatusFailed {
		last.SetStatus(releasecommon.StatusFailed, "interrupted")
		if err := configuration.Releases.Update(last); err != nil {
			return err
		}
	}
	upgrade := action.NewUpgrade(configuration)
	upgrade.Namespace, upgrade.Labels, upgrade.MaxHistory, upgrade.ResetValues = r.Namespace, labels, revisionsKept, true
	upgrade.WaitStrategy, upgrade.WaitOptions, upgrade.Timeout = helmkube.HookOnlyStrategy, waitOptions, hookLimit
	upgrade.TakeOwnership, upgrade.ForceConflicts, upgrade.ServerSideApply = true, true, "true"
	// Upgrade hooks count on an installation that works, and one that never completed has none.
	_, err = configuration.Releases.Deployed(r.Name)
	upgrade.DisableHooks = err != nil
	_, err = upgrade.RunWithContext(ctx, r.Name, chart, settings)
	return err
}

// Uninstall removes the release, if there is one.
func (r Release) Uninstall(ctx context.Context, api *kube.Client, hookLimit time.Duration) error {
	configuration, err := connect(api, r.Namespace)
	if err != nil {
		return err
	}
	uninstall := action.NewUninstall(configuration)
	uninstall.IgnoreNotFound, uninstall.Timeout = true, hookLimit
	uninstall.WaitStrategy, uninstall.WaitOptions = helmkube.HookOnlyStrategy, []helmkube.WaitOption{helmkube.WithWaitContext(ctx)}
	if _, err := uninstall.Run(r.Name); err != nil {
		return fmt.Errorf("uninstalling Helm release %s: %w", r.Name, err)
	}
	return nil
}
