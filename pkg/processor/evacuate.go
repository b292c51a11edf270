package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const uncordonLimit = 15 * time.Second

// cordoned has all the stage's nodes cordoned before anything moves, so that nothing moves twice.
// If the move fails, they all take pods again.
func (d *departures) cordoned(move func(context.Context, *kube.Client, *task) error) func(context.Context, *task) error {
	return func(ctx context.Context, t *task) error {
		api, err := d.run.api(ctx, d.run.steady())
		if err != nil {
			return err
		}
		if err = d.cordon(ctx, api); err == nil {
			err = move(ctx, api, t)
		}
		if err == nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uncordonLimit)
		defer cancel()
		for _, leaving := range d.nodes {
			err = errors.Join(err, api.Uncordon(ctx, leaving.node))
		}
		return err
	}
}

func (d *departures) cordon(ctx context.Context, api *kube.Client) error {
	if err := d.admitPodsOnMasters(ctx, api); err != nil {
		return err
	}
	for _, leaving := range d.nodes {
		if err := api.Cordon(ctx, leaving.node); err != nil {
			return err
		}
	}
	return nil
}

// evacuateStorage asks again, as a volume may have been made since the plan. All the providers
// must agree before any of them moves data.
func (d *departures) evacuateStorage(ctx context.Context, _ *kube.Client, t *task) error {
	if len(d.masters) > 0 {
		for _, master := range d.run.shelf(d.run.steady()).Masters {
			if err := d.run.restock(ctx, master, t); err != nil {
				return err
			}
		}
	}
	for _, act := range []bool{false, true} {
		site, err := d.run.liveSite(ctx, d.run.steady(), d.run.leave, t)
		if err != nil {
			return err
		}
		for _, guard := range d.run.guards() {
			answer, err := guard.Evacuate(ctx, site)
			if err != nil && slices.Contains(d.unreadable, guard.Name()) {
				continue // the user has accepted that
			}
			if err != nil {
				return fmt.Errorf("%s: %w", guard.Name(), err)
			}
			if !act {
				answer.Actions = nil
			}
			if err := d.run.do(ctx, guard.Name(), answer); err != nil {
				return fmt.Errorf("%s: %w", guard.Name(), err)
			}
			if act {
				for _, loss := range answer.Losses {
					d.run.note("given up, as allowed: %v", loss)
				}
			}
			site.Moved = append(site.Moved, answer.Claims...)
		}
	}
	return nil
}

func (d *departures) drain(ctx context.Context, api *kube.Client, _ *task) error {
	drainer := kube.Drainer{Client: api, Limit: d.run.waitLimit(), IgnoreBudgets: d.run.IgnoreDisruptionBudgets}
	for _, leaving := range d.drained {
		if err := drainer.Drain(ctx, leaving.node); err != nil {
			return fmt.Errorf("%s: %w", leaving.IP, err)
		}
	}
	return nil
}

// mastersTakeOver is true when the last worker leaves, unless the user chose the masters' taints.
func (s *situation) mastersTakeOver(leaving []departure) bool {
	workerLeaves := slices.ContainsFunc(leaving, func(departure departure) bool { return departure.role != clusterfile.Master })
	return workerLeaves && len(s.desired.HostsWithRole(clusterfile.Node)) == 0 && s.kubeadm.Init.NodeRegistration.Taints == nil
}

// admitPodsOnMasters gives the pods somewhere to go.
func (d *departures) admitPodsOnMasters(ctx context.Context, api *kube.Client) error {
	if !d.run.mastersTakeOver(d.run.leave) {
		return nil
	}
	for _, node := range d.run.live.Nodes {
		if node.RepelsPods() && slices.Contains(d.run.after, node.IP) {
			if err := api.AdmitPods(ctx, node.Name); err != nil {
				return err
			}
		}
	}
	return nil
}
