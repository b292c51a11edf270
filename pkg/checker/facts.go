// Package checker reads hosts and the live cluster into facts, and runs preflight checks over them.
package checker

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/lock"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

//go:embed facts.sh
var factsScript string

const capSysResource = 1 << 24

// Host is a machine, with the connection to it and what was found there.
type Host struct {
	clusterfile.Host
	Conn *ssh.Client
	// Facts is nil if the host was not contacted, or if that failed with Err.
	Facts *Facts
	Err   error
}

// Facts describe a host.
type Facts struct {
	Root, Systemd   bool
	Hostname        string
	MachineID       string
	Arch            string
	Kernel          string
	CPUs            int
	Memory          uint64
	DiskFree        uint64
	MissingPrograms []string
	CgroupV1, IPVS  bool
	// CanRaiseLimits and ConntrackFixed show a host that shares its kernel, as a container does.
	CanRaiseLimits, ConntrackFixed bool
	// The host's clock is ahead of ours by ClockOffset, give or take ClockError.
	ClockOffset, ClockError time.Duration
	Addresses, Routes       []LinkPrefix
	Ports                   []uint16
	ActiveUnits             []string
	// Software and Data are paths that show a container runtime or Kubernetes, ours or not.
	Software, Data []string
	// Rootfses name the clusters of which this node has a sealos rootfs. SealosRegistry means that it runs the registry of one.
	Rootfses       []string
	SealosRegistry bool
	// Pushed are the images in a claimed host's registry that Slipway did not put there.
	Pushed []string

	// The rest is nil on a host that Slipway has not claimed.
	Record      *protocol.Record
	Cluster     *state.Record
	AgentConfig *config.Config
}

// LinkPrefix is an address or a route on a network link.
type LinkPrefix struct {
	Link   string
	Prefix netip.Prefix
}

// NodeName is the name that the host was given in the cluster, or else the one it would get.
func (f *Facts) NodeName() string {
	if f.AgentConfig != nil {
		return f.AgentConfig.NodeName
	}
	return strings.ToLower(f.Hostname)
}

// Balanced are the masters in a worker's balancer.
func (f *Facts) Balanced() []netip.Addr {
	if f.AgentConfig == nil || f.AgentConfig.Balancer == nil {
		return nil
	}
	return f.AgentConfig.Balancer.Masters
}

// Gather reads a host in one round trip. With settle, it first waits for commands of an earlier run.
func Gather(ctx context.Context, conn *ssh.Client, etcdDir string, settle bool) (*Facts, error) {
	script := factsScript
	if settle {
		script = lock.AwaitWork + "\n" + script
	}
	var output strings.Builder
	start := time.Now()
	err := conn.Run(ctx, ssh.Command{
		Args:   []string{"sh", "-s", protocol.AgentPath, protocol.RecordPath, state.RecordPath, config.Path, etcdDir},
		Stdin:  strings.NewReader("{\n" + script + "} </dev/null\n"),
		Stdout: &output,
	})
	if err != nil {
		return nil, err
	}
	return parseFacts(output.String(), start, time.Now())
}

func parseFacts(output string, start, end time.Time) (*Facts, error) {
	facts := &Facts{ClockError: end.Sub(start) / 2}
	agentRuns := false
	for line := range strings.Lines(output) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		var err error
		switch key {
		case "clock":
			var seconds float64
			seconds, err = strconv.ParseFloat(value, 64)
			facts.ClockOffset = time.UnixMilli(int64(seconds * 1000)).Sub(start.Add(facts.ClockError))
		case "agent-runs":
			agentRuns = true
		default:
			err = facts.set(key, value)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the host's %s: %w", key, err)
		}
	}
	if facts.Record != nil && !agentRuns {
		facts.Record.Agent = ""
	}
	return facts, nil
}

func (f *Facts) set(key, value string) (err error) {
	var number uint64
	switch key {
	case "uid":
		f.Root = value == "0"
	case "systemd":
		f.Systemd = true
	case "hostname":
		f.Hostname = value
	case "machine-id":
		f.MachineID = value
	case "arch":
		f.Arch = strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(value)
	case "kernel":
		f.Kernel = value
	case "cpus":
		f.CPUs, err = strconv.Atoi(value)
	case "memory-kib":
		number, err = strconv.ParseUint(value, 10, 64)
		f.Memory = number << 10
	case "disk-free-kib":
		number, err = strconv.ParseUint(value, 10, 64)
		f.DiskFree = number << 10
	case "capabilities":
		number, err = strconv.ParseUint(value, 16, 64)
		f.CanRaiseLimits = number&capSysResource != 0
	case "port":
		number, err = strconv.ParseUint(value, 16, 16)
		f.Ports = append(f.Ports, uint16(number))
	case "cgroup-v1":
		f.CgroupV1 = true
	case "ipvs":
		f.IPVS = true
	case "sealos":
		f.Rootfses = append(f.Rootfses, value)
	case "pushed":
		f.Pushed = append(f.Pushed, value)
	case "sealos-registry":
		f.SealosRegistry = true
	case "conntrack-fixed":
		f.ConntrackFixed = true
	case "missing":
		f.MissingPrograms = append(f.MissingPrograms, value)
	case "address":
		f.Addresses, err = appendLinkPrefix(f.Addresses, value)
	case "route":
		f.Routes, err = appendLinkPrefix(f.Routes, value)
	case "active":
		f.ActiveUnits = append(f.ActiveUnits, value)
	case "software":
		f.Software = append(f.Software, value)
	case "data":
		f.Data = append(f.Data, value)
	case "host-record":
		f.Record, err = protocol.DecodeRecord([]byte(value))
	case "cluster-record":
		f.Cluster, err = state.DecodeRecord([]byte(value))
	case "agent-config":
		f.AgentConfig = new(config.Config)
		if err = json.Unmarshal([]byte(value), f.AgentConfig); err == nil && f.AgentConfig.Version > config.Version {
			err = fmt.Errorf("%s has format %d and this slipway reads format %d: use a newer slipway", config.Path, f.AgentConfig.Version, config.Version)
		}
	}
	return err
}

// appendLinkPrefix reads "link prefix", where a lone address stands for itself.
func appendLinkPrefix(list []LinkPrefix, value string) ([]LinkPrefix, error) {
	link, text, _ := strings.Cut(value, " ")
	if ip, err := netip.ParseAddr(text); err == nil {
		return append(list, LinkPrefix{link, netip.PrefixFrom(ip, ip.BitLen())}), nil
	}
	prefix, err := netip.ParsePrefix(text)
	return append(list, LinkPrefix{link, prefix}), err
}
