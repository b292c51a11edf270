package ceph

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// planPurge follows planTakeOut. Forfeit are the losses that the user must have accepted.
func (r *rook) planPurge(plan *storage.Plan, node storage.Node, osds []osd, forfeit []verdict) {
	awaited, wiped := "is safe to destroy", ""
	if len(forfeit) > 0 {
		awaited = "holds nothing that can be saved"
	} else if node.Host != nil && !node.Dead {
		wiped = ", and wipe the disks"
	}
	act(plan, node, func(ctx context.Context) error { return r.awaitEmpty(ctx, osds, forfeit) }, "wait until %s of %s %s", names(osds), node.Name, awaited)
	act(plan, node, func(ctx context.Context) error {
		// Ceph's word must be fresh, whatever ran before.
		if err := r.awaitEmpty(ctx, osds, forfeit); err != nil {
			return err
		}
		return r.whilePaused(ctx, func(ctx context.Context) error {
			if err := r.purge(ctx, osds, len(forfeit) == 0); err != nil {
				return err
			}
			return r.clearUp(ctx, node)
		})
	}, "stop and purge %s of %s%s", names(osds), node.Name, wiped)
}

func (r *rook) purge(ctx context.Context, osds []osd, safe bool) error {
	m, err := r.awaitMap(ctx)
	if err != nil {
		return err
	}
	osds = m.current(osds)
	err = r.record(ctx, func(l *ledger) {
		for _, o := range osds {
			l.entry(o).Safe = safe
		}
	})
	if err != nil {
		return err
	}
	for _, o := range osds {
		if err := r.scale(ctx, osdDeployment(o.ID), 0); err != nil {
			return err
		}
	}
	for _, o := range osds {
		if err := r.awaitStopped(ctx, r.namespace, o.String(), fmt.Sprintf("app=rook-ceph-osd,%s=%d", osdIDLabel, o.ID)); err != nil {
			return err
		}
		if err := r.site.Wait.For(ctx, o.String()+" to be purged", func(ctx context.Context) error { return r.purgeOnce(ctx, o) }); err != nil {
			return err
		}
	}
	return nil
}

// purgeOnce is nil only if the OSD is found gone.
func (r *rook) purgeOnce(ctx context.Context, o osd) error {
	m, err := r.readMap(ctx)
	if err != nil {
		return err
	}
	if _, exists := m.find(o.UUID); !exists {
		return nil
	}
	if _, err := r.ceph(ctx, "osd", "down", o.String()); err != nil {
		return err
	}
	if _, err := r.ceph(ctx, "osd", "purge", strconv.Itoa(o.ID), "--yes-i-really-mean-it"); err != nil {
		return err
	}
	return fmt.Errorf("`ceph osd tree` still shows %s", o)
}

// unfinished are the OSDs that are purged, and whose Deployment, bucket or disk has yet to be seen to.
func unfinished(m *osdMap, l ledger) []retiree {
	return where(l.OSDs, func(e retiree) bool {
		_, exists := m.find(e.UUID)
		return !exists && !e.Purged
	})
}

func (r *rook) planUnfinished(plan *storage.Plan, m *osdMap, l ledger) {
	if m == nil {
		return
	}
	for _, host := range distinct(each(unfinished(m, l), func(e retiree) string { return r.node(e.Host).Name })) {
		node := r.node(host)
		act(plan, node, func(ctx context.Context) error {
			return r.whilePaused(ctx, func(ctx context.Context) error { return r.clearUp(ctx, node) })
		}, "clear up after the purged OSDs of %s", host)
	}
}

// clearUp runs while the operator is stopped, which would otherwise deploy a purged OSD again from its disk.
func (r *rook) clearUp(ctx context.Context, node storage.Node) error {
	m, err := r.awaitMap(ctx)
	if err != nil {
		return err
	}
	l, err := r.liveLedger(ctx)
	if err != nil {
		return err
	}
	purged := where(unfinished(m, l), func(e retiree) bool { return isHost(node, e.Host) })
	for _, e := range where(purged, func(e retiree) bool { return !among(m.OSDs, e.ID) }) {
		if err := kube.Deployments.Delete(ctx, r.site.API, r.namespace, osdDeployment(e.ID)); err != nil {
			return err
		}
	}
	for _, bucket := range where(m.tree, func(item treeItem) bool {
		return item.Type == "host" && isHost(node, item.Name) && len(item.Children) == 0
	}) {
		if err := r.tell(ctx, "osd", "crush", "rm", bucket.Name); err != nil {
			return err
		}
	}
	if !keepsDisks(node) && len(m.on(hostname(node))) == 0 {
		if err := r.unlist(ctx, node); err != nil {
			return err
		}
	}
	if node.Host != nil && !node.Dead {
		if err := r.wipe(ctx, node, purged); err != nil {
			return err
		}
	}
	return r.record(ctx, func(l *ledger) {
		for i, e := range l.OSDs {
			l.OSDs[i].Purged = e.Purged || slices.Contains(purged, e)
		}
		// Only a disk that may still be wiped is worth remembering.
		l.OSDs = slices.DeleteFunc(l.OSDs, func(e retiree) bool { return e.Purged && !e.Safe })
	})
}
