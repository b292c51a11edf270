package longhorn

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/storage"
)

// room is the space on the nodes that take new replicas, by the rules of Longhorn's scheduler.
type room []vacancy

// vacancy is one node. One that Longhorn has not reported on yet is assumed to have room for anything.
type vacancy struct {
	storage.Node
	assumed bool
	tags    []string
	disks   []*freeDisk
}

// freeDisk has two limits: on the sizes that replicas may grow to, and on the bytes that they hold.
type freeDisk struct {
	disk
	promisable, writable int64
}

func (c *cluster) percentage(name string, byDefault int64) int64 {
	value, err := strconv.ParseInt(c.setting(name), 10, 64)
	if err != nil {
		return byDefault
	}
	return value
}

func (c *cluster) room() (free room) {
	promised, keptFree := c.percentage("storage-over-provisioning-percentage", 100), c.percentage("storage-minimal-available-percentage", 25)
	for _, member := range c.eligible() {
		if !member.Ready || member.Cordoned {
			continue
		}
		record := c.node(member.Name)
		if member.Joining || c.unsettled(record) != nil {
			free = append(free, vacancy{Node: member, assumed: true})
			continue
		}
		one := vacancy{Node: member, tags: record.Spec.Tags}
		for _, name := range slices.Sorted(maps.Keys(record.Spec.Disks)) {
			spec, status := record.Spec.Disks[name], record.Status.DiskStatus[name]
			if spec.AllowScheduling && status.Conditions.schedulable() {
				one.disks = append(one.disks, &freeDisk{
					disk:       spec,
					promisable: (status.StorageMaximum-spec.StorageReserved)*promised/100 - status.StorageScheduled,
					writable:   status.StorageAvailable - status.StorageMaximum*keptFree/100,
				})
			}
		}
		if record.Spec.AllowScheduling && record.Status.Conditions.schedulable() && len(one.disks) > 0 {
			free = append(free, one)
		}
	}
	return free
}

// take finds nodes for up to so many more replicas of a volume, uses up their space, and says how many it found.
func (r room) take(held holding, wanted int) (found int) {
	if held.pinned() {
		return 0
	}
	var candidates []*freeDisk
	for _, one := range r {
		switch {
		case one.Joining:
			found++
		case held.copies(named(one.Name)) > 0:
		case one.assumed || held.touches(named(one.Name)): // a replica that has failed or is being built has its space already
			found++
		default:
			if best := one.diskFor(held); best != nil {
				candidates = append(candidates, best)
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b *freeDisk) int { return cmp.Compare(b.promisable, a.promisable) })
	for _, chosen := range candidates {
		if found < wanted {
			chosen.promisable -= held.Spec.Size
			chosen.writable -= held.Status.ActualSize
			found++
		}
	}
	return max(0, min(found, wanted))
}

func (v vacancy) diskFor(held holding) (best *freeDisk) {
	for _, one := range v.disks {
		suits := hasAll(v.tags, held.Spec.NodeSelector) && hasAll(one.Tags, held.Spec.DiskSelector) && (one.Type == "block") == (held.Spec.DataEngine == "v2")
		if suits && held.Spec.Size <= one.promisable && held.Status.ActualSize < one.writable && (best == nil || one.promisable > best.promisable) {
			best = one
		}
	}
	return best
}

func hasAll(tags, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(tag string) bool { return !slices.Contains(tags, tag) })
}

// assumed names the nodes that Longhorn has yet to report on.
func (r room) assumed() (names []string) {
	for _, one := range r {
		if one.assumed {
			names = append(names, one.Name)
		}
	}
	return names
}
