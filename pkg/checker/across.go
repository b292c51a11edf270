package checker

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/kube"
)

const (
	hostSkewLimit = 5 * time.Second
	// kubeadm backdates certificates by five minutes; past that, ours would reject a new API server.
	operatorSkewLimit = 4 * time.Minute
)

// duplicates finds joining hosts that share a name or machine id with any other host or Node.
func duplicates(joining, members []*Host, nodes []kube.Node) []Finding {
	names, ids := map[string]netip.Addr{}, map[string]netip.Addr{}
	for _, host := range members {
		names[host.Facts.NodeName()], ids[host.Facts.MachineID] = host.IP, host.IP
	}
	for _, node := range nodes {
		names[node.Name] = node.IP
	}
	var findings []Finding
	for _, host := range joining {
		name, id := host.Facts.NodeName(), host.Facts.MachineID
		if other, taken := names[name]; taken && other != host.IP {
			findings = append(findings, Finding{
				Host: host.IP, Check: "hostname", Problem: fmt.Sprintf("has the same hostname as %s: %s", other, name),
				Remedy: "give it its own with hostnamectl set-hostname",
			})
		}
		if other, taken := ids[id]; taken && other != host.IP && id != "" {
			findings = append(findings, Finding{
				Host: host.IP, Check: "machine-id", Problem: fmt.Sprintf("has the same machine id as %s: %s", other, id),
				Remedy: "if it is a clone, delete /etc/machine-id and /var/lib/dbus/machine-id and run systemd-machine-id-setup",
			})
		}
		names[name], ids[id] = host.IP, host.IP
	}
	return findings
}

// clockSkew compares each joining host with the median, and allows for the time that asking took.
func clockSkew(joining, members []*Host) []Finding {
	if len(joining) == 0 {
		return nil
	}
	reference := slices.Clone(members)
	if len(reference) == 0 {
		reference = slices.Clone(joining)
	}
	slices.SortFunc(reference, func(a, b *Host) int { return cmp.Compare(a.Facts.ClockOffset, b.Facts.ClockOffset) })
	median := reference[len(reference)/2].Facts
	// Between two middle clocks, ours decides.
	if lower := reference[(len(reference)-1)/2].Facts; lower.ClockOffset.Abs() < median.ClockOffset.Abs() {
		median = lower
	}
	const remedy = "synchronise the clock, for example with timedatectl set-ntp true"

	var findings []Finding
	if median.ClockOffset.Abs()-median.ClockError > operatorSkewLimit {
		problem := fmt.Sprintf("this machine's clock is %s the hosts'", describeOffset(-median.ClockOffset))
		findings = append(findings, Finding{Check: "clock", Problem: problem, Remedy: remedy})
	}
	for _, host := range joining {
		offset := host.Facts.ClockOffset - median.ClockOffset
		if offset.Abs()-host.Facts.ClockError-median.ClockError > hostSkewLimit {
			problem := fmt.Sprintf("its clock is %s the other hosts'", describeOffset(offset))
			findings = append(findings, Finding{Host: host.IP, Check: "clock", Problem: problem, Remedy: remedy})
		}
	}
	return findings
}

func describeOffset(offset time.Duration) string {
	if offset < 0 {
		return offset.Abs().Round(time.Second).String() + " behind"
	}
	return offset.Round(time.Second).String() + " ahead of"
}
