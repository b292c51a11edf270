package processor

import (
	"context"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/pkg/bootstrap"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// departures holds the steps that take hosts out of the cluster, for one stage of the work.
type departures struct {
	run  stageRun
	byIP map[netip.Addr]departure
	// nodes are those that have a Node.
	nodes, drained            []departure
	masters, workers, cleaned []*checker.Host
	unreadable                []string
}

func newDepartures(run stageRun, unreadable []string) *departures {
	d := &departures{run: run, unreadable: unreadable, byIP: map[netip.Addr]departure{}}
	for _, leaving := range run.leave {
		d.byIP[leaving.IP] = leaving
		if leaving.role == clusterfile.Master {
			d.masters = append(d.masters, leaving.Host)
		} else {
			d.workers = append(d.workers, leaving.Host)
		}
		if leaving.node != "" {
			d.nodes = append(d.nodes, leaving)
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
	if len(d.nodes) == 0 {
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
