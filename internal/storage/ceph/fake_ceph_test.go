//go:build linux

package ceph

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

type object = map[string]any

// fakeCeph stands in for the ceph command. TestRealCeph puts the same questions to real daemons.
type fakeCeph struct {
	mons  map[string]string // name to host
	osds  []*fakeOSD
	pools []*fakePool
	// off are the hosts without power.
	off map[string]bool
	// stuck keeps data from moving, and slow makes a move take that many more looks at the status.
	stuck bool
	slow  int
	// recovering maps groups to their new OSDs before the objects are there.
	recovering bool
	// harm is whatever a real cluster would have suffered from.
	harm   []string
	checks object
}

type fakeOSD struct {
	id          int
	uuid, host  string
	running, in bool
	weight      float64
	gib         int64
}

type fakePool struct {
	name string
	size int
	gib  int64
	// groups has the OSDs that hold each placement group.
	groups [4][]*fakeOSD
}

func (c *fakeCeph) up(o *fakeOSD) bool { return o.running && !c.off[o.host] }

func (c *fakeCeph) quorum() []string {
	return where(slices.Sorted(maps.Keys(c.mons)), func(name string) bool { return !c.off[c.mons[name]] })
}

func (c *fakeCeph) osd(name string) *fakeOSD {
	id, _ := strconv.Atoi(strings.TrimPrefix(name, "osd."))
	return append(where(c.osds, func(o *fakeOSD) bool { return o.id == id }), nil)[0]
}

func (c *fakeCeph) pool(name string) *fakePool {
	return append(where(c.pools, func(p *fakePool) bool { return p.name == name }), nil)[0]
}

// target is CRUSH: an OSD on each of size hosts, whether it is up or not.
func (c *fakeCeph) target(p *fakePool, group int) (chosen []*fakeOSD) {
	in := where(c.osds, func(o *fakeOSD) bool { return o.in && o.weight > 0 })
	for i := range in {
		o := in[(i+group)%len(in)]
		if len(chosen) < p.size && !slices.ContainsFunc(chosen, func(other *fakeOSD) bool { return other.host == o.host }) {
			chosen = append(chosen, o)
		}
	}
	return chosen
}

// move leaves a copy on an OSD that is out for as long as there are too few others.
func (c *fakeCeph) move() {
	if c.stuck || c.slow > 0 {
		return
	}
	for _, p := range c.pools {
		for g, holders := range p.groups {
			if holders != nil && !slices.ContainsFunc(holders, c.up) {
				continue
			}
			next := where(c.target(p, g), func(o *fakeOSD) bool { return c.up(o) || slices.Contains(holders, o) })
			for _, o := range holders {
				if len(next) < p.size && !slices.Contains(next, o) {
					next = append(next, o)
				}
			}
			p.groups[g] = next
		}
	}
}

func ids(osds []*fakeOSD) []int { return each(osds, func(o *fakeOSD) int { return o.id }) }

func (c *fakeCeph) groups() (groups []placementGroup) {
	for id, p := range c.pools {
		for g, holders := range p.groups {
			group := placementGroup{ID: fmt.Sprintf("%d.%d", id+1, g), State: "active+clean", Up: ids(where(c.target(p, g), c.up)), Acting: ids(where(holders, c.up))}
			switch {
			case len(group.Acting) == 0:
				group.State, group.Acting = "stale+active+clean", ids(holders)
			case c.recovering:
				group.State = "active+recovery_wait+degraded"
			case len(group.Acting) < p.size:
				group.State = "active+undersized+degraded"
			case !slices.Equal(group.Up, group.Acting):
				group.State = "active+remapped+backfill_wait"
			}
			groups = append(groups, group)
		}
	}
	return groups
}

func (c *fakeCeph) load(o *fakeOSD) int {
	return len(where(c.groups(), func(g placementGroup) bool { return slices.Contains(g.Acting, o.id) }))
}

func (c *fakeCeph) safe(o *fakeOSD) bool {
	return c.load(o) == 0 && (c.up(o) || !slices.ContainsFunc(c.groups(), func(g placementGroup) bool { return g.State != "active+clean" }))
}

func number(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (c *fakeCeph) answer(args []string) (answer any, isQuestion bool) {
	c.move()
	pools := func(describe func(id int, p *fakePool) object) []object {
		return each(c.pools, func(p *fakePool) object { return describe(slices.Index(c.pools, p)+1, p) })
	}
	switch command := strings.Join(args, " "); {
	case command == "quorum_status":
		return object{"quorum_names": c.quorum(), "monmap": object{"mons": each(slices.Sorted(maps.Keys(c.mons)), func(name string) object { return object{"name": name} })}}, true
	case command == "status":
		moving := c.slow > 0
		c.slow -= number(moving)
		return object{"health": object{"checks": c.checks}, "pgmap": object{"recovering_bytes_per_sec": number(moving)}}, true
	case command == "osd dump":
		return object{"nearfull_ratio": 0.85,
			"pools": pools(func(id int, p *fakePool) object {
				return object{"pool": id, "pool_name": p.name, "size": p.size, "type": 1}
			}),
			"osds": each(c.osds, func(o *fakeOSD) object {
				return object{"osd": o.id, "uuid": o.uuid, "up": number(c.up(o)), "in": number(o.in), "up_from": 7}
			})}, true
	case command == "osd tree":
		return object{"nodes": c.tree()}, true
	case command == "osd df":
		return object{"nodes": each(c.osds, func(o *fakeOSD) object { return object{"id": o.id, "kb": o.gib << 20, "pgs": c.load(o)} })}, true
	case command == "osd metadata":
		return each(c.osds, func(o *fakeOSD) object { return object{"id": o.id, "bluestore_bdev_partition_path": "/dev/sdb"} }), true
	case command == "df":
		return object{"pools": pools(func(id int, p *fakePool) object { return object{"id": id, "stats": object{"stored": p.gib << 30}} })}, true
	case command == "osd crush rule dump":
		return []object{{"rule_id": 0, "steps": []object{{"op": "take", "item_name": "default"}, {"op": "chooseleaf_firstn", "type": "host"}, {"op": "emit"}}}}, true
	case command == "pg dump pgs_brief":
		return object{"pg_ready": true, "pg_stats": c.groups()}, true
	case strings.HasPrefix(command, "osd safe-to-destroy"):
		return object{"safe_to_destroy": ids(where(each(args[2:], c.osd), c.safe))}, true
	case strings.HasPrefix(command, "osd ok-to-stop"):
		return object{}, true
	}
	return nil, false
}

func (c *fakeCeph) tree() (nodes []object) {
	var buckets []int
	for i, host := range distinct(each(c.osds, func(o *fakeOSD) string { return o.host })) {
		buckets = append(buckets, -2-i)
		nodes = append(nodes, object{"id": -2 - i, "name": host, "type": "host", "children": ids(where(c.osds, func(o *fakeOSD) bool { return o.host == host }))})
	}
	for _, o := range c.osds {
		nodes = append(nodes, object{"id": o.id, "type": "osd", "crush_weight": o.weight})
	}
	return append(nodes, object{"id": -1, "name": "default", "type": "root", "children": buckets})
}

func (c *fakeCeph) change(args []string) error {
	switch verb := strings.Join(args[:2], " "); verb {
	case "osd out", "osd in":
		c.osd(args[2]).in = verb == "osd in"
	case "osd down": // one that runs is up again at once
	case "osd crush":
		c.osd(args[3]).weight, _ = strconv.ParseFloat(args[4], 64)
	case "osd pool":
		c.pool(args[3]).size, _ = strconv.Atoi(args[5])
	case "osd purge":
		return c.purge(c.osd(args[2]))
	case "mon remove":
		delete(c.mons, args[2])
		if 2*len(c.quorum()) <= len(c.mons) {
			c.harm = append(c.harm, "quorum lost")
		}
	default:
		return fmt.Errorf("invalid command %q", args)
	}
	return nil
}

func (c *fakeCeph) purge(o *fakeOSD) error {
	if c.up(o) {
		return errors.New("Error EBUSY: the OSD is not `down`")
	}
	for _, p := range c.pools {
		for g, holders := range p.groups {
			if slices.Contains(holders, o) {
				c.harm = append(c.harm, cmp.Or(map[int]string{1: "last copy"}[len(holders)], "copy")+" of "+p.name+" purged")
				p.groups[g] = slices.DeleteFunc(holders, func(other *fakeOSD) bool { return other == o })
			}
		}
	}
	c.osds = slices.DeleteFunc(c.osds, func(other *fakeOSD) bool { return other == o })
	return nil
}
