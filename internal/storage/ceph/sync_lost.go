package ceph

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// lost are the OSDs of dead nodes, and of hosts that are no nodes any more.
// In an adopted cluster, only hosts that Slipway removed count.
func (r *rook) lost(m *osdMap, l ledger) []osd {
	return where(m.OSDs, func(o osd) bool {
		node := r.node(o.host)
		return o.host != "" && node.Dead && (node.IP.IsValid() || l.of(o.UUID).UUID != "" || (r.ours() && !o.up()))
	})
}

// lostOSDs adds those that a reinstalled host came back without.
func (s *syncing) lostOSDs() []osd {
	if s.osds == nil {
		return nil
	}
	return append(s.lost(s.osds, s.ledger), where(s.osds.OSDs, func(o osd) bool {
		node := s.node(o.host)
		found, checked := s.surveys[node.Name]
		return s.ledger.of(o.UUID).Dead && !o.up() && !node.Leaving && (checked || len(s.named(node)) == 0) && !found.holds(o.UUID)
	})...)
}

// isBack is an OSD whose node is not leaving after all. One that was given up must show itself first.
func (s *syncing) isBack(o osd) bool {
	node := s.node(o.host)
	return keepsDisks(node) && (!s.ledger.of(o.UUID).Dead || o.up() || s.surveys[node.Name].holds(o.UUID))
}

// planLost purges lost OSDs if Ceph can make up for them, and never by force.
func (s *syncing) planLost(ctx context.Context, lost []osd, hosts int) error {
	if len(lost) == 0 {
		return nil
	}
	reason, err := s.whyNotSafe(ctx, lost, hosts)
	if err != nil {
		reason = err.Error()
	}
	if reason != "" {
		s.plan.Warn("%s of %s cannot be purged yet: %s", names(lost), strings.Join(s.hostsOf(lost), ", "), reason)
		return nil
	}
	for _, host := range s.hostsOf(lost) {
		s.planPurge(&s.plan, s.node(host), where(lost, func(o osd) bool { return s.node(o.host).Name == host }), nil)
	}
	return nil
}

// whyNotSafe foresees a wait that would not end. Ceph calls an OSD that is down safe to destroy only while all data is in place.
func (s *syncing) whyNotSafe(ctx context.Context, lost []osd, hosts int) (string, error) {
	if s.safeToDestroy(ctx, lost) == nil {
		return "", nil
	}
	if s.anyDeparting() {
		return "other hosts are about to leave", nil
	}
	groups, err := s.placementGroups(ctx)
	if err != nil {
		return "", err
	}
	if gone := orphanedPools(s.osds, groups, lost); len(gone) > 0 {
		return fmt.Sprintf("data of pool %s has no other copy", poolNames(gone)), nil
	}
	kept := where(s.kept(s.osds), func(o osd) bool { return !among(lost, o.ID) })
	if down := where(kept, func(o osd) bool { return !o.up() && o.UpFrom > 0 }); len(down) > 0 {
		return names(down) + " is down too", nil
	}
	verdicts, err := s.judge(ctx, s.osds, s.ledger, kept, lost, hosts-len(s.hostsOf(kept)))
	if i := slices.IndexFunc(verdicts, func(v verdict) bool { return v.problem != "" }); i >= 0 {
		return fmt.Sprintf("pool %s %s", poolNames(verdicts[i].pools), verdicts[i].problem), nil
	}
	return "", err
}
