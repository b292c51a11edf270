package ceph

import (
	"context"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// smallestDisk is ceph-volume's limit. Rook passes over a smaller one without a word.
const smallestDisk = 5 << 30

var (
	//go:embed inspect.sh
	inspectScript string
	//go:embed wipe.sh
	wipeScript string
)

// survey is what inspect.sh found on a host.
type survey struct {
	disks []disk
	// stale are paths that another Ceph cluster left.
	stale []string
}

type disk struct {
	device, real string
	// faults keep it from being blank. Each completes a sentence that starts with the device.
	faults []string
	// osds are the UUIDs of this cluster's OSDs on it, whether Ceph still has them or not.
	osds []string
}

func (d disk) blank() bool { return len(d.faults) == 0 && len(d.osds) == 0 }

func (s survey) holds(uuid string) bool {
	return slices.ContainsFunc(s.disks, func(d disk) bool { return slices.Contains(d.osds, uuid) })
}

func (r *rook) inspect(ctx context.Context, node storage.Node, id identity, devices []string) (survey, error) {
	output, err := r.onHost(ctx, node, ssh.Script(inspectScript, slices.Concat([]string{r.dataDir(), id.fsid()}, devices)...)...)
	if err != nil {
		return survey{}, fmt.Errorf("looking at the disks of %s: %w", node.Name, err)
	}
	found := parseSurvey(string(output), id.fsid())
	if !slices.Equal(each(found.disks, func(d disk) string { return d.device }), devices) {
		return survey{}, fmt.Errorf("looking at the disks of %s: the answer does not list %s", node.Name, strings.Join(devices, ", "))
	}
	monitors, err := placedMonitors(id.endpoints)
	// The files of a monitor that runs change while they are searched.
	found.stale = slices.DeleteFunc(found.stale, func(dir string) bool {
		return slices.ContainsFunc(monitors, func(m monitor) bool { return "mon-"+m.name == path.Base(dir) && isHost(node, m.host) })
	})
	return found, err
}

func parseSurvey(output, fsid string) (s survey) {
	d, members := &disk{}, 0
	fault := func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); !slices.Contains(d.faults, text) {
			d.faults = append(d.faults, text)
		}
	}
	for line := range strings.Lines(output) {
		switch key, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); key {
		case "stale":
			s.stale = append(s.stale, rest)
		case "disk":
			s.disks = append(s.disks, disk{device: rest})
			d, members = &s.disks[len(s.disks)-1], 0
		case "real":
			if i := slices.IndexFunc(s.disks, func(other disk) bool { return other.real == rest }); i >= 0 {
				fault("is the same device as %s", s.disks[i].device)
			}
			d.real = rest
		case "fault":
			fault("%s", rest)
		case "signature":
			fault("has a signature of type %s", rest)
		case "member":
			for _, text := range memberFaults(rest, members == 0) {
				fault("%s", text)
			}
			members++
		case "osd":
			if uuid, cluster, _ := strings.Cut(rest, " "); cluster == fsid && fsid != "" {
				d.osds = append(d.osds, uuid)
			} else {
				fault("holds an OSD of another Ceph cluster%s", strings.TrimSuffix(" ("+cluster+")", " ()"))
			}
		}
	}
	return s
}

// memberFaults reads a line of lsblk. The first is the device itself, and the others are built on it.
func memberFaults(line string, first bool) (faults []string) {
	fields := append(strings.Fields(line), make([]string, 5)...)
	name, kind, readOnly, mount := fields[0], fields[1], fields[3], fields[4]
	size, _ := strconv.ParseInt(fields[2], 10, 64)
	add := func(holds bool, text string) {
		if holds {
			faults = append(faults, text)
		}
	}
	add(first && size < smallestDisk, "is smaller than the 5 GiB that Ceph needs")
	add(first && readOnly == "1", "is read-only")
	add(!first && kind == "part", "has the partition "+name)
	add(!first && kind != "part", fmt.Sprintf("is held by %s (%s)", name, kind))
	add(mount != "", "is mounted at "+mount)
	return faults
}

// objection says why Rook may not have a disk, and is empty if it may. Without a map, any OSD of this cluster passes.
func (d disk) objection(m *osdMap, l ledger) string {
	if len(d.osds) == 0 {
		return strings.Join(d.faults, ", and ")
	}
	for _, uuid := range d.osds {
		if m == nil || l.of(uuid).Safe {
			return ""
		}
		if _, known := m.find(uuid); known {
			return ""
		}
	}
	return "holds an OSD that was purged from this cluster, perhaps with the last copy of some data"
}

// wipe blanks the disks that carry the labels of these purged OSDs, and no others.
func (r *rook) wipe(ctx context.Context, node storage.Node, purged []retiree) error {
	id, err := r.readIdentity(ctx)
	if err != nil {
		return err
	}
	m, err := r.awaitMap(ctx)
	if err != nil {
		return err
	}
	for _, e := range purged {
		if _, exists := m.find(e.UUID); exists || !e.Safe {
			continue
		}
		found, err := r.inspect(ctx, node, id, where(append(r.named(node), e.Device), func(device string) bool { return device != "" }))
		if err != nil {
			return err
		}
		// One under LVM is left alone, as wiping it would not make the disk blank.
		i := slices.IndexFunc(found.disks, func(d disk) bool {
			return slices.Equal(d.osds, []string{e.UUID}) && !slices.ContainsFunc(d.faults, func(fault string) bool { return strings.HasPrefix(fault, "is held by") })
		})
		if i < 0 {
			r.site.Note("no disk of %s was wiped for osd.%d, as none carries its label", node.Name, e.ID)
		} else if _, err := r.onHost(ctx, node, ssh.Script(wipeScript, found.disks[i].real, e.UUID, id.fsid())...); err != nil {
			return err
		}
		if err := r.record(ctx, func(l *ledger) { l.forget(e.UUID) }); err != nil {
			return err
		}
	}
	return nil
}
