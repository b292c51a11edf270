package ceph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// safeToDestroy reads the answer, since in JSON the command succeeds whatever it is.
func (r *rook) safeToDestroy(ctx context.Context, osds []osd) error {
	answer, err := ask[struct {
		Safe []int `json:"safe_to_destroy"`
	}](ctx, r, append([]string{"osd", "safe-to-destroy"}, each(osds, func(o osd) string { return strconv.Itoa(o.ID) })...)...)
	if unsafe := where(osds, func(o osd) bool { return !slices.Contains(answer.Safe, o.ID) }); err == nil && len(unsafe) > 0 {
		err = fmt.Errorf("%s is not safe to destroy", names(unsafe))
	}
	return err
}

// arrived is nil once every placement group is clean without these OSDs. Ceph calls an OSD that is out safe to destroy as soon
// as no group is mapped to it, even while its objects are still being copied. Of forfeit pools, what can move is waited for.
func (r *rook) arrived(ctx context.Context, m *osdMap, osds []osd, forfeit []verdict) error {
	groups, err := r.placementGroups(ctx)
	leaving := func(id int) bool { return among(osds, id) }
	for _, g := range where(groups, func(g placementGroup) bool { return slices.ContainsFunc(m.Pools, g.of) }) {
		done := g.is("clean") && !slices.ContainsFunc(slices.Concat(g.Up, g.Acting), leaving)
		for _, v := range where(forfeit, func(v verdict) bool { return slices.ContainsFunc(v.pools, g.of) }) {
			mapped := !slices.ContainsFunc(g.Up, func(id int) bool { return leaving(id) || !slices.Contains(g.Acting, id) })
			done = done || v.nowhere || g.unreadable() || g.is("stale", "backfill_toofull", "recovery_toofull") ||
				(mapped && !g.is("peering", "activating", "recovering", "recovery_wait"))
		}
		if !done {
			return fmt.Errorf("placement group %s is %s, on OSDs %v", g.ID, g.State, g.Acting)
		}
	}
	return err
}

// awaitEmpty goes on for as long as Ceph recovers data, or these OSDs have ever fewer placement groups.
func (r *rook) awaitEmpty(ctx context.Context, osds []osd, forfeit []verdict) error {
	patience := int64(1) << 62
	return r.site.AwaitMove(ctx, "Ceph to move its data off "+names(osds), func(ctx context.Context) (int64, error) {
		m, err := r.readMap(ctx)
		if err != nil {
			return -1, err
		}
		left := m.current(osds)
		if len(left) == 0 {
			return 0, nil
		}
		reason := r.arrived(ctx, m, left, forfeit)
		if reason == nil && len(forfeit) == 0 {
			reason = r.safeToDestroy(ctx, left)
		}
		if reason == nil {
			return 0, nil
		}
		status, err := ask[cephStatus](ctx, r, "status")
		usage, otherErr := ask[osdUsage](ctx, r, "osd", "df")
		if err := errors.Join(err, otherErr); err != nil {
			return -1, errors.Join(reason, err)
		}
		var groups int64
		for _, o := range usage.Nodes {
			if among(left, o.ID) {
				groups += o.PGs
			}
		}
		if status.PGMap.RecoveringRate+status.PGMap.RecoveringKeys > 0 {
			patience--
		}
		return patience + groups, fmt.Errorf("%w; %d objects are misplaced or degraded", reason, status.PGMap.Misplaced+status.PGMap.Degraded)
	})
}
