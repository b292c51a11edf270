package longhorn

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/storage"
)

// Sync has what can take long, or fail for reasons outside the cluster, at its end.
func (p provider) Sync(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	c, err := readCluster(ctx, site)
	if err != nil {
		return plan, err
	}
	c.tidyNodes(&plan)
	if err := c.syncJobs(ctx, &plan, p.spec.Longhorn); err != nil {
		return plan, err
	}
	verdict, err := c.syncBackups(ctx, &plan, p.spec.Longhorn.Backups)
	if err != nil {
		return plan, err
	}
	following, err := p.followNodes(ctx, c)
	if err != nil {
		return plan, err
	}
	if names := c.room().assumed(); len(names) > 0 && c.manager != nil {
		following = p.afterArrivals(c, names, following)
	}
	plan.Add(following)
	plan.Add(verdict)
	return plan, nil
}

// afterArrivals puts a wait for new nodes before the actions, which assume that those nodes have room.
// If other actions turn out to be needed, they are done at once, and the listed ones are dropped.
func (p provider) afterArrivals(c *cluster, names []string, assumed storage.Plan) storage.Plan {
	plan, dropped := assumed, false
	plan.Actions = nil
	plan.Act(func(ctx context.Context) error {
		now, err := c.awaitArrivals(ctx)
		if err != nil {
			return err
		}
		actual, err := p.followNodes(ctx, now)
		if err != nil {
			return err
		}
		if dropped = !slices.EqualFunc(actual.Actions, assumed.Actions, func(a, b storage.Action) bool { return a.Detail == b.Detail }); !dropped {
			assumed = actual
			return nil
		}
		for _, action := range actual.Actions {
			c.Note("longhorn can use %s, so instead: %s", counted(len(now.room()), "node"), action.Detail)
			if err := action.Do(ctx); err != nil {
				return fmt.Errorf("%s: %w", action.Detail, err)
			}
		}
		return nil
	}, "wait for longhorn to examine the disks of %s", listed(names))
	for i, action := range assumed.Actions {
		action.Do = func(ctx context.Context) error {
			if dropped {
				return nil
			}
			return assumed.Actions[i].Do(ctx)
		}
		plan.Actions = append(plan.Actions, action)
	}
	return plan
}

func (c *cluster) awaitArrivals(ctx context.Context) (now *cluster, err error) {
	err = c.Wait.For(ctx, "longhorn to take up new nodes", func(ctx context.Context) (err error) {
		if now, err = c.again(ctx); err != nil {
			return err
		}
		if names := now.room().assumed(); len(names) > 0 {
			return fmt.Errorf("node %s: %w%s", names[0], now.unsettled(now.node(names[0])), c.API.PodTrouble(ctx, c.namespace, managerSelector))
		}
		return nil
	})
	return now, err
}
