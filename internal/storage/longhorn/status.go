package longhorn

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/storage"
)

// hostConditions leave out Multipathd, which is false wherever multipathd runs, whatever its blacklist says.
var hostConditions = []string{"RequiredPackages", "KernelModulesLoaded", "NFSClientInstalled"}

func (p provider) Status(ctx context.Context, site *storage.Site) (status storage.Status, err error) {
	c, err := readCluster(ctx, site)
	if err != nil {
		return status, err
	}
	if c.manager == nil {
		return storage.Status{Problems: []string{errNotInstalled.Error()}}, nil
	}
	status.Version, status.Warnings = c.manager.version(), countWarnings(len(c.room()))
	if err := running(ctx, site); err != nil {
		status.Problems = append(status.Problems, err.Error())
	}
	for _, record := range c.nodes {
		c.reportNode(&status, record)
	}
	c.reportVolumes(&status)
	if status.Classes, err = storage.ClassesOf(ctx, site, driver); err != nil {
		return status, err
	}
	target, secret, err := c.readTarget(ctx)
	if err == nil && p.spec.Longhorn.Backups != nil && !target.Status.Available {
		status.Problems = append(status.Problems, fmt.Sprintf("the backup target %s: %s", p.spec.Longhorn.Backups.Target, unavailability(target, secret)))
	}
	return status, err
}

func (c *cluster) reportNode(status *storage.Status, record node) {
	if !slices.ContainsFunc(c.eligible(), func(member storage.Node) bool { return member.Name == record.Name }) {
		return
	}
	if ready := record.Status.Conditions.get("Ready"); ready.Status != "True" {
		status.Problems = append(status.Problems, fmt.Sprintf("longhorn is not ready on %s: %s", record.Name, ready.Message))
		return
	}
	for _, name := range hostConditions {
		if found := record.Status.Conditions.get(name); found.Status == "False" {
			status.Warnings = append(status.Warnings, fmt.Sprintf("longhorn on %s: %s", record.Name, found.Message))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(record.Status.DiskStatus)) {
		found := record.Status.DiskStatus[name].Conditions
		if ready := found.get("Ready"); ready.Status == "False" {
			status.Problems = append(status.Problems, fmt.Sprintf("a Longhorn disk of %s is not ready: %s", record.Name, ready.Message))
		} else if schedulable := found.get("Schedulable"); schedulable.Status == "False" {
			status.Warnings = append(status.Warnings, fmt.Sprintf("a Longhorn disk of %s takes no replicas: %s", record.Name, schedulable.Message))
		}
	}
}

func (c *cluster) reportVolumes(status *storage.Status) {
	byRobustness := map[string][]holding{}
	for _, held := range c.holdings {
		byRobustness[held.Status.Robustness] = append(byRobustness[held.Status.Robustness], held)
	}
	if faulted := byRobustness["faulted"]; len(faulted) > 0 {
		status.Problems = append(status.Problems, "no healthy replica is left of volume "+describe(faulted))
	}
	if degraded := byRobustness["degraded"]; len(degraded) > 0 {
		status.Warnings = append(status.Warnings, "replicas are missing of volume "+describe(degraded))
	}
}
