package longhorn

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const confirmationSetting = "deleting-confirmation-flag"

// Remove takes from an adopted installation only what Slipway added. The release goes last, as the next run would look for it.
func (provider) Remove(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	found, err := findInstallation(ctx, site)
	if err != nil {
		return plan, err
	}
	c, err := readInstalled(ctx, site, found.manager)
	if err != nil {
		return plan, err
	}
	if err := c.removeAdditions(ctx, &plan); err != nil {
		return plan, err
	}
	if !found.ours() {
		if found.manager != nil {
			plan.Warn("longhorn was installed by other means, so it stays, with all its volumes")
		}
		return plan, nil
	}
	if len(c.holdings) > 0 {
		plan.Losses = append(plan.Losses, storage.Loss{
			Problem: "uninstalling longhorn deletes volume " + describe(c.holdings), Remedy: "keep the Storage document, or copy the data and delete the volumes first",
		})
	}
	users, err := c.users(ctx)
	if len(users) > 0 {
		plan.Obstacles = append(plan.Obstacles, storage.Obstacle{
			Check: "storage-in-use", Problem: "Longhorn volumes are in use by pod " + listed(users), Remedy: "delete or scale down those workloads first",
		})
	}
	plan.Act(c.uninstall, "uninstall longhorn %s", found.release.Version)
	return plan, err
}

func (c *cluster) removeAdditions(ctx context.Context, plan *storage.Plan) error {
	classes, err := storage.ClassesOf(ctx, c.Site, driver)
	if err != nil {
		return err
	}
	for _, name := range []string{Class, sharedClass} {
		if slices.Contains(classes, name) {
			plan.Act(func(ctx context.Context) error { return kube.StorageClasses.Delete(ctx, c.API, "", name) }, "delete StorageClass %s", name)
		}
	}
	if c.manager == nil {
		return nil
	}
	if err := c.syncJobs(ctx, plan, clusterfile.Longhorn{}); err != nil {
		return err
	}
	_, err = c.syncBackups(ctx, plan, nil)
	return err
}

// users names the pods that have a Longhorn volume, and have not ended.
func (c *cluster) users(ctx context.Context) (names []string, err error) {
	claims := map[string]bool{}
	for _, held := range c.holdings {
		claims[held.claim()] = true
	}
	pods, err := kube.Pods.List(ctx, c.API, "", "")
	for _, pod := range pods {
		uses := slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			if claim := volume.PersistentVolumeClaim; claim != nil {
				return claims[pod.Namespace+"/"+claim.ClaimName]
			}
			return volume.Ephemeral != nil && claims[fmt.Sprintf("%s/%s-%s", pod.Namespace, pod.Name, volume.Name)]
		})
		if uses && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	return names, err
}

// uninstall first gives the consent without which the chart's job refuses. Late in an uninstall, the Setting's CRD is gone.
func (c *cluster) uninstall(ctx context.Context) error {
	err := c.Retry(ctx, "longhorn to accept the setting", func(ctx context.Context) error {
		consent := &setting{ObjectMeta: c.meta(confirmationSetting), Value: "true"}
		if given, err := settings.InStep(ctx, c.API, consent); given || err != nil {
			return err
		}
		return unlessGone(settings.Apply(ctx, c.API, consent))
	})
	if err != nil {
		return err
	}
	return release.Uninstall(ctx, c.API, c.Wait.Duration)
}
