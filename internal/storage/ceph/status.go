package ceph

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/storage"
)

// outages are the health checks that Ceph calls warnings, though something is down.
var outages = []string{"MON_DOWN", "OSD_DOWN", "PG_AVAILABILITY", "MGR_DOWN", "MDS_ALL_DOWN"}

func (p provider) Status(ctx context.Context, site *storage.Site) (status storage.Status, err error) {
	r, err := p.find(ctx, site)
	if err != nil {
		return status, err
	}
	if status.Classes, err = r.ownClasses(ctx); err != nil {
		return status, err
	}
	problem := func(err error) {
		if err != nil {
			status.Problems = append(status.Problems, err.Error())
		}
	}
	if r.operator != nil {
		status.Version = versionOf(imageOf(r.operator))
	}
	if r.isPaused() {
		status.Problems = append(status.Problems, "an interrupted run left Rook's operator stopped: apply again")
	} else {
		problem(site.API.DeploymentReady(ctx, r.operatorNamespace(), operatorName))
	}
	if r.cluster == nil {
		status.Problems = append(status.Problems, "there is no CephCluster")
		return status, nil
	}
	problem(r.poolsReady(ctx))
	checks, err := r.healthChecks(ctx)
	problem(err)
	for _, code := range slices.Sorted(maps.Keys(checks)) {
		if text := fmt.Sprintf("Ceph: %s (%s)", checks[code].Message, code); checks[code].Severity == "HEALTH_ERR" || slices.Contains(outages, code) {
			status.Problems = append(status.Problems, text)
		} else {
			status.Warnings = append(status.Warnings, text)
		}
	}
	sizes, err := r.poolSizes(ctx, nil)
	if len(sizes) > 0 {
		status.Warnings = append(status.Warnings, warnOfCopies(sizes[0])...)
	}
	return status, err
}

// healthChecks asks Ceph if it can, as what Rook reports is a minute old, and stays so if Rook stops.
func (r *rook) healthChecks(ctx context.Context) (map[string]reportedCheck, error) {
	if r.toolbox == nil {
		return r.cluster.Status.Ceph.Details, nil
	}
	status, err := ask[cephStatus](ctx, r, "status")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errSilent, err)
	}
	checks := map[string]reportedCheck{}
	for code, check := range status.Health.Checks {
		if !check.Muted {
			checks[code] = reportedCheck{check.Summary.Message, check.Severity}
		}
	}
	return checks, nil
}
