package ceph

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/hostprep"
)

// Every node mounts volumes, with these two kernel clients. OSDs on plain disks need no package.
var needs = hostprep.Needs{Name: "ceph", Modules: []string{"rbd", "ceph"}}

func (p provider) PrepareHost(ctx context.Context, site *storage.Site, node storage.Node) (storage.Plan, error) {
	if node.Host == nil || node.Leaving {
		return storage.Plan{}, nil
	}
	plan, err := p.checkHost(ctx, site, node)
	if err != nil {
		return plan, err
	}
	modules, err := hostprep.Plan(ctx, node, needs)
	plan.Add(modules)
	return plan, err
}

func (p provider) checkHost(ctx context.Context, site *storage.Site, node storage.Node) (plan storage.Plan, err error) {
	r, err := p.find(ctx, site)
	if err != nil {
		return plan, err
	}
	id, err := r.readIdentity(ctx)
	if err != nil {
		return plan, err
	}
	l, err := readLedger(r.cluster)
	if err != nil {
		return plan, err
	}
	found, err := r.inspect(ctx, node, id, p.named(node))
	if err != nil {
		return plan, err
	}
	var m *osdMap
	if r.cluster != nil && slices.ContainsFunc(found.disks, func(d disk) bool { return len(d.osds) > 0 }) {
		m, _ = r.readMap(ctx) // a Ceph that does not answer is Sync's to report
	}
	for _, d := range found.disks {
		if objection := d.objection(m, l); objection != "" {
			plan.Obstacles = append(plan.Obstacles, storage.Obstacle{
				Host: node.IP, Check: "ceph-disk", Problem: d.device + " " + objection,
				Remedy: "name a blank disk in spec.ceph.disks, or wipe this one yourself if nothing on it is needed",
			})
		}
	}
	if len(found.stale) > 0 {
		plan.Obstacles = append(plan.Obstacles, storage.Obstacle{
			Host: node.IP, Check: "ceph-leftovers", Problem: "another Ceph cluster left " + strings.Join(found.stale, ", "),
			Remedy: fmt.Sprintf("move %s away, if that cluster is gone for good", r.dataDir()),
		})
	}
	return plan, nil
}
