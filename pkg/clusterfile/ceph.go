package clusterfile

import (
	"cmp"
	"net/netip"
	"path"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"
)

const (
	defaultMonitors = 3
	maxMonitors     = 9
	maxDisks        = 10000
)

// validDevice has the characters that udev puts in the names of links.
var validDevice = regexp.MustCompile(`^/dev/[\w#+.:=@/-]+$`)

type cephSection struct {
	Monitors *int        `yaml:"monitors"`
	Disks    []diskGroup `yaml:"disks"`
}

type diskGroup struct {
	IPs     []text `yaml:"ips"`
	Devices []text `yaml:"devices"`
}

// diskIndex remembers where each disk was listed.
type diskIndex struct {
	disks []Disk
	lines map[Disk]int
	// listed counts repeats too, so that they cannot be used to get past the limit.
	listed int
}

func (p *parser) readCeph(section cephSection, fitted *yaml.Node) Ceph {
	monitors := *cmp.Or(section.Monitors, new(defaultMonitors))
	if monitors < 1 || monitors > maxMonitors || monitors%2 == 0 {
		p.Errorf(nearestLine(fitted, "spec", "ceph", "monitors"), "spec.ceph.monitors must be an odd number from 1 to %d", maxMonitors)
	}
	line := nearestLine(fitted, "spec", "ceph", "disks")
	wasRejected := p.Rejected("spec.ceph.disks[].ips[]") || p.Rejected("spec.ceph.disks[].devices[]")
	if len(section.Disks) == 0 && !wasRejected {
		p.Errorf(line, "spec.ceph.disks must name the blank disks that Ceph may use, such as [{ips: [10.0.0.1], devices: [/dev/sdb]}]")
	}
	index := diskIndex{lines: map[Disk]int{}}
	for _, group := range section.Disks {
		if len(group.IPs) == 0 || len(group.Devices) == 0 {
			if !wasRejected {
				p.Errorf(slices.Concat(group.IPs, group.Devices, []text{{Line: line}})[0].Line, "each item of spec.ceph.disks needs both ips and devices")
			}
		} else if !p.readDisks(group, &index) {
			break
		}
	}
	return Ceph{Monitors: monitors, Disks: index.disks}
}

// readDisks returns false if it is no use going on.
func (p *parser) readDisks(group diskGroup, index *diskIndex) bool {
	for i, device := range group.Devices {
		device = device.Trimmed()
		if group.Devices[i] = device; !validDevice.MatchString(device.Value) || path.Clean(device.Value) != device.Value {
			p.Errorf(device.Line, "%q must be the whole path of one device, with no pattern, such as /dev/sdb or /dev/disk/by-id/wwn-0x5000c500a1b2c3d4", device.Value)
		}
	}
	for _, item := range group.IPs {
		addresses, err := expandList(item.Value, maxHosts)
		if err != nil {
			p.Errorf(item.Line, "%v", err)
			return false
		}
		if len(addresses) == 0 {
			p.Errorf(item.Line, "%q is not an address", item.Value)
		}
		if index.listed += len(addresses) * len(group.Devices); index.listed > maxDisks {
			p.Errorf(item.Line, "spec.ceph.disks may name at most %d disks", maxDisks)
			return false
		}
		p.warnOfStrangers(addresses, item.Line)
		for _, address := range addresses {
			for _, device := range group.Devices {
				p.addDisk(Disk{address.Addr(), device.Value}, device.Line, index)
			}
		}
	}
	return true
}

func (p *parser) addDisk(disk Disk, line int, index *diskIndex) {
	if first, repeated := index.lines[disk]; repeated {
		p.Errorf(line, "%s of %s is already listed on line %d", disk.Device, disk.Host, first)
		return
	}
	index.lines[disk] = line
	index.disks = append(index.disks, disk)
}

// warnOfStrangers is no error, so that a host can be taken out of spec.hosts without another edit.
func (p *parser) warnOfStrangers(addresses []netip.AddrPort, line int) {
	strangers := slices.DeleteFunc(slices.Clone(addresses), func(address netip.AddrPort) bool {
		_, isHost := p.hosts.lines[address.Addr()]
		return isHost
	})
	if len(strangers) == 1 {
		p.Warnf(line, "%s is not in spec.hosts, so Ceph does not use its disks", strangers[0].Addr())
	} else if len(strangers) > 1 {
		p.Warnf(line, "%s and %d more are not in spec.hosts, so Ceph does not use their disks", strangers[0].Addr(), len(strangers)-1)
	}
}

// section keeps the order of the disks, and groups neighbouring hosts that have the same ones.
func (c Ceph) section() cephSection {
	section := cephSection{Monitors: &c.Monitors}
	for rest := c.Disks; len(rest) > 0; {
		host := rest[0].Host
		var devices []text
		for ; len(rest) > 0 && rest[0].Host == host; rest = rest[1:] {
			devices = append(devices, text{Value: rest[0].Device})
		}
		if len(section.Disks) == 0 || !slices.Equal(section.Disks[len(section.Disks)-1].Devices, devices) {
			section.Disks = append(section.Disks, diskGroup{Devices: devices})
		}
		group := &section.Disks[len(section.Disks)-1]
		group.IPs = append(group.IPs, text{Value: host.String()})
	}
	return section
}
