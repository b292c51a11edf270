//go:build linux

package lab

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// cgroup is one group of processes: a directory in each of the machine's hierarchies.
type cgroup []string

func (c cgroup) child(name string) cgroup {
	child := make(cgroup, len(c))
	for i, dir := range c {
		child[i] = filepath.Join(dir, name)
	}
	return child
}

func (c cgroup) create() error {
	for _, dir := range c {
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		// Services that a host runs as other users must be able to read it, whatever our umask.
		if err := os.Chmod(dir, 0o755); err != nil {
			return err
		}
		if err := inheritCpuset(dir); err != nil {
			return err
		}
	}
	return nil
}

// inheritCpuset is for cgroup v1, where a new cpuset has no CPUs and admits no process.
func inheritCpuset(dir string) error {
	if !exists(filepath.Join(dir, "cpuset.effective_cpus")) {
		return nil
	}
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), name))
		if err != nil {
			return err
		}
		if err := writeSetting(filepath.Join(dir, name), string(value)); err != nil {
			return err
		}
	}
	return nil
}

func (c cgroup) add(pid int) error {
	for _, dir := range c {
		if err := writeSetting(filepath.Join(dir, "cgroup.procs"), strconv.Itoa(pid)); err != nil {
			return err
		}
	}
	return nil
}

// holds reports whether the process is in c or beneath it.
func (c cgroup) holds(pid int) bool {
	member, err := cgroupOf(pid)
	return err == nil && slices.ContainsFunc(member, func(dir string) bool {
		return slices.ContainsFunc(c, func(own string) bool { return strings.HasPrefix(dir+"/", own+"/") })
	})
}

// destroy kills every process in and beneath c, and removes it.
func (c cgroup) destroy(ctx context.Context) error {
	return waitFor(ctx, "processes to end", func() (bool, error) {
		var dirs []string
		for _, top := range c {
			dirs = append(dirs, subtree(top)...)
		}
		for _, dir := range dirs {
			killMembers(dir)
			// A process that cgroup v1 has frozen does not die until it thaws. Other hierarchies lack the file.
			_ = writeSetting(filepath.Join(dir, "freezer.state"), "THAWED")
		}
		for _, dir := range slices.Backward(dirs) {
			if err := unix.Rmdir(dir); err != nil && !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.ENOENT) {
				return false, &fs.PathError{Op: "remove", Path: dir, Err: err}
			}
		}
		return !slices.ContainsFunc(c, exists), nil
	})
}

// subtree lists top and the directories beneath it, parents first. They may vanish at any moment.
func subtree(top string) []string {
	var dirs []string
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	return dirs
}

// killMembers takes a handle on each process and only then checks that its number is still in the
// cgroup, so it cannot hit a stranger that was given the number in between.
func killMembers(dir string) {
	handles := map[int]int{}
	for _, pid := range members(dir) {
		if handle, err := unix.PidfdOpen(pid, 0); err == nil {
			defer unix.Close(handle)
			handles[pid] = handle
		}
	}
	for _, pid := range members(dir) {
		if handle, ok := handles[pid]; ok {
			_ = unix.PidfdSendSignal(handle, unix.SIGKILL, nil, 0)
		}
	}
}

func members(dir string) []int {
	text, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	var pids []int
	for field := range strings.FieldsSeq(string(text)) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// writeSetting writes to a file of the kernel's, which it never creates.
func writeSetting(path, value string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(value)
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
