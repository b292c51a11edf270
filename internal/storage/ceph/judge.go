package ceph

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// verdict says why pools cannot be moved onto the OSDs that stay.
type verdict struct {
	pools           []pool
	problem, remedy string
	// passing means that nothing lacks but OSDs that are down or out now.
	passing bool
	// nowhere means that no OSD is left for them.
	nowhere bool
}

// crushRule is from `ceph osd crush rule dump`.
type crushRule struct {
	ID    int `json:"rule_id"`
	Steps []struct {
		Op, Type string
		Item     string `json:"item_name"`
	}
}

// reach is where a rule puts copies: on OSDs under these roots, each in a different bucket of this type.
type reach struct{ roots, domain string }

func reachOf(rules []crushRule, p pool) reach {
	var roots []string
	domain := "osd"
	for _, rule := range where(rules, func(rule crushRule) bool { return rule.ID == p.Rule }) {
		for _, step := range rule.Steps {
			if step.Op == "take" {
				roots = append(roots, step.Item)
			} else if strings.HasPrefix(step.Op, "choose") {
				domain = step.Type
			}
		}
	}
	return reach{strings.Join(roots, " "), domain}
}

// covers knows that a root may be narrowed to a device class, as in default~ssd.
func (r reach) covers(o osd) bool {
	return slices.ContainsFunc(strings.Fields(r.roots), func(root string) bool {
		name, class, narrowed := strings.Cut(root, "~")
		return (!narrowed || class == o.class) && slices.ContainsFunc(o.above, func(item treeItem) bool { return item.Name == name })
	})
}

func (r reach) domains(osds []osd) []string {
	return distinct(each(where(osds, r.covers), func(o osd) string { return o.bucket(r.domain) }))
}

func poolNames(pools []pool) string {
	return strings.Join(each(pools, func(p pool) string { return p.Name }), ", ")
}

// orphanedPools have data that cannot be read without these OSDs.
func orphanedPools(m *osdMap, groups []placementGroup, dead []osd) []pool {
	return where(m.Pools, func(p pool) bool {
		needed := 1
		if p.Type == erasureCoded {
			needed = p.MinSize
		}
		return slices.ContainsFunc(groups, func(g placementGroup) bool {
			alive := where(g.Acting, func(id int) bool { return among(m.OSDs, id) && !among(dead, id) })
			return g.of(p) && (len(alive) < needed || g.unreadable())
		})
	})
}

// judge foresees whether the pools that use the leaving OSDs fit on the kept ones and on a number of coming hosts.
// Slipway's own pools are judged at the size that they will have.
func (r *rook) judge(ctx context.Context, m *osdMap, l ledger, kept, leaving []osd, coming int) (verdicts []verdict, err error) {
	rules, err := ask[[]crushRule](ctx, r, "osd", "crush", "rule", "dump")
	if err != nil {
		return nil, err
	}
	hosts := len(r.hostsOf(kept)) + coming
	serving := where(kept, func(o osd) bool { return o.serves() || (o.up() && l.of(o.UUID).WasIn) })
	reject := func(p pool, v verdict) {
		if i := slices.IndexFunc(verdicts, func(other verdict) bool { return other.problem == v.problem }); i >= 0 {
			verdicts[i].pools = append(verdicts[i].pools, p)
		} else {
			v.pools = []pool{p}
			verdicts = append(verdicts, v)
		}
	}
	fitting := map[reach][]pool{}
	for _, p := range m.Pools {
		within := reachOf(rules, p)
		if r.ownsPool(p) {
			p.Size = min(p.Size, max(hosts, 1))
		}
		switch places := len(within.domains(kept)) + coming; {
		case !slices.ContainsFunc(leaving, within.covers):
		case places == 0:
			reject(p, verdict{problem: "has no disk left to move to", remedy: "give Ceph a disk of a host that stays, and apply that first", nowhere: true})
		case places < p.Size:
			reject(p, verdict{
				problem: fmt.Sprintf("keeps %d copies, each on another %s, and only %d would be left", p.Size, within.domain, places),
				remedy:  "add a host with a disk first, or lower that pool's size",
			})
		case len(within.domains(serving))+coming < p.Size:
			idle := where(kept, func(o osd) bool { return within.covers(o) && !among(serving, o.ID) })
			reject(p, verdict{problem: fmt.Sprintf("cannot move while %s is down or out", names(idle)), remedy: "bring that OSD back first", passing: true})
		default:
			fitting[within] = append(fitting[within], p)
		}
	}
	if coming > 0 || len(fitting) == 0 {
		return verdicts, nil // how large the new disks are is seen once they are there
	}
	cramped, err := r.judgeRoom(ctx, m, serving, fitting)
	return append(verdicts, cramped...), err
}

func (r *rook) judgeRoom(ctx context.Context, m *osdMap, serving []osd, fitting map[reach][]pool) (verdicts []verdict, err error) {
	usage, err := ask[osdUsage](ctx, r, "osd", "df")
	if err != nil {
		return nil, err
	}
	perCopy, err := r.bytesPerCopy(ctx, m)
	if err != nil {
		return nil, err
	}
	capacity := map[int]int64{}
	for _, o := range usage.Nodes {
		capacity[o.ID] = int64(float64(o.KB<<10) * m.NearFull)
	}
	for within, pools := range fitting {
		var needed, oneCopy, room int64
		for _, p := range pools {
			needed, oneCopy = needed+perCopy[p.ID]*int64(p.Size), oneCopy+perCopy[p.ID]
		}
		domains := map[string]int64{}
		for _, o := range where(serving, within.covers) {
			domains[o.bucket(within.domain)] += capacity[o.ID]
		}
		for _, size := range domains {
			room += min(size, oneCopy) // however large, a host takes one copy
		}
		if needed > room {
			verdicts = append(verdicts, verdict{
				pools: pools, remedy: "add disks or delete data first",
				problem: fmt.Sprintf("needs %.1f GiB, and the disks that stay can take %.1f GiB of it", float64(needed)/(1<<30), float64(room)/(1<<30)),
			})
		}
	}
	slices.SortFunc(verdicts, func(a, b verdict) int { return a.pools[0].ID - b.pools[0].ID })
	return verdicts, nil
}

// bytesPerCopy is by pool. What a pool uses is too low while copies are missing, and what it stores leaves out the overhead.
func (r *rook) bytesPerCopy(ctx context.Context, m *osdMap) (map[int]int64, error) {
	df, err := ask[struct {
		Pools []struct {
			ID    int
			Stats struct {
				Stored int64
				Used   int64 `json:"bytes_used"`
			}
		}
	}](ctx, r, "df")
	bytes := map[int]int64{}
	for _, found := range df.Pools {
		for _, p := range where(m.Pools, func(p pool) bool { return p.ID == found.ID }) {
			if bytes[p.ID] = found.Stats.Used / int64(p.Size); p.Type != erasureCoded {
				bytes[p.ID] = max(bytes[p.ID], found.Stats.Stored)
			}
		}
	}
	return bytes, err
}
