package processor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/pkg/bootstrap"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const uncordonLimit = 15 * time.Second

// departures holds the steps that take hosts out of the cluster, for one stage of the work.
type departures struct {
	run                       stageRun
	byIP                      map[netip.Addr]departure
	drained                   []departure
	masters, workers, cleaned []*checker.Host
}

func newDepartures(run stageRun) *departures {
	d := &departures{run: run, byIP: map[netip.Addr]departure{}}
	for _, leaving := range run.leave {
		d.byIP[leaving.IP] = leaving
		if leaving.role == clusterfile.Master {
			d.masters = append(d.masters, leaving.Host)
		} else {
			d.workers = append(d.workers, leaving.Host)
		}
		if leaving.drain {
			d.drained = append(d.drained, leaving)
		}
		if leaving.notCleaned == "" {
			d.cleaned = append(d.cleaned, leaving.Host)
		}
	}
	return d
}

// drain cordons all the nodes first, so that no pod moves twice. If it fails, they all take pods again.
func (d *departures) drain(ctx context.Context, _ *task) error {
	api, err := d.run.api(ctx, d.run.steady())
	if err != nil {
		return err
	}
	if err = d.evacuate(ctx, api); err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uncordonLimit)
	defer cancel()
	for _, leaving := range d.drained {
		err = errors.Join(err, api.Uncordon(ctx, leaving.node))
	}
	return err
}

func (d *departures) evacuate(ctx context.Context, api *kube.Client) error {
	if err := d.admitPodsOnMasters(ctx, api); err != nil {
		return err
	}
	for _, leaving := range d.drained {
		if err := api.Cordon(ctx, leaving.node); err != nil {
			return err
		}
	}
	drainer := kube.Drainer{Client: api, Limit: d.run.waitLimit(), IgnoreBudgets: d.run.IgnoreDisruptionBudgets}
	for _, leaving := range d.drained {
		if err := drainer.Drain(ctx, leaving.node); err != nil {
			return fmt.Errorf("%s: %w", leaving.IP, err)
		}
	}
	return nil
}

// admitPodsOnMasters gives the pods somewhere to go when the last worker leaves, unless the user chose the taints.
func (d *departures) admitPodsOnMasters(ctx context.Context, api *kube.Client) error {
	if len(d.workers) == 0 || len(d.run.desired.HostsWithRole(clusterfile.Node)) > 0 || d.run.kubeadm.Init.NodeRegistration.Taints != nil {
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

// leave marks the host first: from here on, the only way back into the cluster is to join afresh.
func (d *departures) leave(ctx context.Context, t *task) error {
	r := d.run
	if t.host.BelongsTo(r.record.ID) {
		if err := bootstrap.MarkLeaving(ctx, t.host); err != nil {
			return err
		}
	}
	via, err := r.serving(ctx, r.steady())
	if err != nil {
		return err
	}
	api, err := r.access.API(via)
	if err != nil {
		return err
	}
	if len(d.drained) == 0 {
		if err := d.admitPodsOnMasters(ctx, api); err != nil {
			return err
		}
	}
	if d.byIP[t.host.IP].role == clusterfile.Master {
		survivors := slices.DeleteFunc(r.connected(r.steady()), func(master *checker.Host) bool { return master == via })
		if err := r.runtime().RemoveMaster(ctx, t.host, append([]*checker.Host{via}, survivors...)); err != nil {
			return err
		}
	}
	return r.waitLimit().For(ctx, "its Node to be deleted", func(ctx context.Context) error { return api.DeleteNodes(ctx, t.host.IP) })
}

// undo reads the host again, as it may be about to join afresh.
func (d *departures) undo(ctx context.Context, t *task) error {
	if err := bootstrap.Undo(ctx, t.host); err != nil {
		return err
	}
	return d.run.gather(ctx, t.host)
}
