package ceph

import (
	"context"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/storage"
)

func (r *rook) planTakeOut(plan *storage.Plan, l ledger, osds []osd) {
	due := where(osds, func(o osd) bool { return o.In == 1 || o.weight > 0 || !l.of(o.UUID).Out })
	for _, host := range r.hostsOf(due) {
		own := where(due, func(o osd) bool { return r.node(o.host).Name == host })
		act(plan, r.node(host), func(ctx context.Context) error { return r.takeOut(ctx, own) }, "take %s of %s out of Ceph", names(own), host)
	}
}

// takeOut also zeroes the CRUSH weight. Otherwise the host keeps its share, which in a
// small cluster leaves some data with no place to go, and the purge moves data a second time.
func (r *rook) takeOut(ctx context.Context, osds []osd) error {
	m, err := r.awaitMap(ctx)
	if err != nil {
		return err
	}
	osds = m.current(osds)
	type metadata struct {
		ID     int
		Device string `json:"bluestore_bdev_partition_path"`
	}
	devices, err := ask[[]metadata](ctx, r, "osd", "metadata")
	if err != nil {
		return err
	}
	err = r.record(ctx, func(l *ledger) {
		for _, o := range osds {
			e := l.entry(o)
			if !e.Out {
				e.Out, e.WasIn, e.Weight = true, o.In == 1, o.weight
			}
			if i := slices.IndexFunc(devices, func(d metadata) bool { return d.ID == o.ID }); i >= 0 {
				e.Device = devices[i].Device
			}
		}
	})
	for _, o := range osds {
		if err == nil && o.weight > 0 {
			err = r.tell(ctx, "osd", "crush", "reweight", o.String(), "0")
		}
		if err == nil {
			err = r.tell(ctx, "osd", "out", o.String())
		}
	}
	return err
}

// planPutBack undoes what Slipway did to OSDs that stay after all. One that the user had taken out stays out.
func (r *rook) planPutBack(plan *storage.Plan, m *osdMap, l ledger, stays func(osd) bool) {
	if m == nil {
		return
	}
	for _, o := range where(m.OSDs, func(o osd) bool { return l.of(o.UUID).UUID != "" && stays(o) }) {
		node := r.node(o.host)
		act(plan, node, func(ctx context.Context) error { return r.putBack(ctx, o, l.of(o.UUID)) }, "put %s of %s back as it was, since its host stays", o, node.Name)
	}
}

func (r *rook) putBack(ctx context.Context, o osd, e retiree) (err error) {
	if e.Out {
		err = r.scale(ctx, osdDeployment(o.ID), 1)
	}
	if err == nil && e.Weight > 0 {
		err = r.tell(ctx, "osd", "crush", "reweight", o.String(), strconv.FormatFloat(e.Weight, 'f', -1, 64))
	}
	if err == nil && e.WasIn {
		err = r.tell(ctx, "osd", "in", o.String())
	}
	if err != nil {
		return err
	}
	return r.record(ctx, func(l *ledger) { l.forget(o.UUID) })
}
