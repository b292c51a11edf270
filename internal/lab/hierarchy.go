//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const (
	cgroupRoot   = "/sys/fs/cgroup"
	cgroupPrefix = "slipway-lab-"
)

// hierarchy is a mounted cgroup tree, with one process's place in it.
type hierarchy struct {
	mountpoint string
	// controllers is empty for cgroup v2.
	controllers string
	dir         string
}

func hierarchiesOf(process string) ([]hierarchy, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(cgroupRoot))
	if err != nil {
		return nil, err
	}
	table, err := os.ReadFile(filepath.Join("/proc", process, "cgroup"))
	if err != nil {
		return nil, err
	}
	var hierarchies []hierarchy
	for line := range strings.Lines(string(table)) {
		_, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, path, _ := strings.Cut(rest, ":")
		first, _, _ := strings.Cut(controllers, ",")
		index := slices.IndexFunc(mounts, func(m *mountinfo.Info) bool {
			if controllers == "" {
				return m.FSType == "cgroup2"
			}
			return m.FSType == "cgroup" && slices.Contains(strings.Split(m.VFSOptions, ","), first)
		})
		if index >= 0 {
			mount := mounts[index]
			dir := filepath.Join(mount.Mountpoint, strings.TrimPrefix(path, mount.Root))
			hierarchies = append(hierarchies, hierarchy{mount.Mountpoint, controllers, dir})
		}
	}
	if len(hierarchies) == 0 {
		return nil, fault.Refused("a lab needs cgroups mounted at %s", cgroupRoot)
	}
	return hierarchies, nil
}

func cgroupOf(pid int) (cgroup, error) {
	hierarchies, err := hierarchiesOf(strconv.Itoa(pid))
	var c cgroup
	for _, h := range hierarchies {
		c = append(c, h.dir)
	}
	return c, err
}

// ensureCgroup makes the lab's cgroup, as near to the caller's own as it can be, so the caller's limits
// apply. It stays where it is for later callers, unless it has gone, as it does when the machine restarts.
func (l *Lab) ensureCgroup(ctx context.Context) error {
	hierarchies, err := hierarchiesOf("self")
	if err != nil {
		return err
	}
	var placed cgroup
	for _, h := range hierarchies {
		index := slices.IndexFunc(l.record.Cgroups, func(dir string) bool {
			return strings.HasPrefix(dir, h.mountpoint+"/") && exists(dir)
		})
		if index >= 0 {
			placed = append(placed, l.record.Cgroups[index])
			continue
		}
		// A lab made from inside another must not go down with it.
		parent, _, _ := strings.Cut(h.dir, "/"+cgroupPrefix)
		if h.mountpoint == cgroupRoot {
			if parent, err = delegateTowards(ctx, parent); err != nil {
				return err
			}
		}
		placed = append(placed, filepath.Join(parent, cgroupPrefix+l.record.ID))
	}
	if !slices.Equal(placed, l.record.Cgroups) {
		l.record.Cgroups = placed
		if err := l.save(); err != nil {
			return err
		}
	}
	if err := placed.create(); err != nil {
		return err
	}
	if hierarchies[0].mountpoint == cgroupRoot {
		return delegate(placed[0])
	}
	return nil
}

// delegateTowards passes cgroup v2's controllers down from the root towards target, and returns the
// last cgroup they reach: one that holds processes cannot pass them on.
func delegateTowards(ctx context.Context, target string) (string, error) {
	if err := vacateContainerRoot(ctx); err != nil {
		return "", err
	}
	dir := cgroupRoot
	for {
		if err := delegate(dir); err != nil {
			return "", err
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(target, dir), "/"), "/")
		next := filepath.Join(dir, name)
		if name == "" || len(members(next)) > 0 {
			return dir, nil
		}
		dir = next
	}
}

func delegate(dir string) error {
	available, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	if err != nil {
		return err
	}
	for controller := range strings.FieldsSeq(string(available)) {
		if !slices.Contains([]string{"cpu", "cpuset", "memory", "pids", "io", "hugetlb"}, controller) {
			continue
		}
		if err := writeSetting(filepath.Join(dir, "cgroup.subtree_control"), "+"+controller); err != nil {
			return fmt.Errorf("enable the %s controller: %w", controller, err)
		}
	}
	return nil
}

// vacateContainerRoot moves the processes at the top of a container's cgroup tree into a leaf.
// Only the machine's true root, which has no cgroup.type, may both hold processes and delegate.
func vacateContainerRoot(ctx context.Context) error {
	if !exists(filepath.Join(cgroupRoot, "cgroup.type")) || len(members(cgroupRoot)) == 0 {
		return nil
	}
	leaf := cgroup{filepath.Join(cgroupRoot, "init")}
	if err := leaf.create(); err != nil {
		return err
	}
	return waitFor(ctx, "processes to leave "+cgroupRoot, func() (bool, error) {
		pids := members(cgroupRoot)
		for _, pid := range pids {
			if err := leaf.add(pid); err != nil && !errors.Is(err, unix.ESRCH) {
				return false, err
			}
		}
		return len(pids) == 0, nil
	})
}
