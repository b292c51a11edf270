package longhorn

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/storage"
)

// guardUnmanaged is Evacuate for the replicas that outlast a deleted manager. Nothing can move them.
func guardUnmanaged(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	left, err := replicas.List(ctx, site.API, "", "")
	if len(left) == 0 {
		return plan, err
	}
	c := &cluster{Site: site, namespace: left[0].Namespace}
	if err := c.read(ctx); err != nil {
		return plan, err
	}
	last := slices.DeleteFunc(slices.Clone(c.holdings), func(held holding) bool {
		return !c.dependsOnLeaving(held) || slices.Contains(c.Moved, held.claim())
	})
	for _, leaving := range c.Leaving() {
		if here := on(leaving.Name, last); len(here) > 0 {
			plan.Losses = append(plan.Losses, storage.Loss{
				Host:    leaving.IP,
				Problem: fmt.Sprintf("%s holds the last usable copy of Longhorn volume %s, and there is no longhorn-manager to move it", leaving.Name, describe(here)),
				Remedy:  "install Longhorn again first",
			})
		}
	}
	return plan, nil
}
