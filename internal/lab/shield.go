//go:build linux

package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// kubeletTunables are global settings that the kubelet insists on writing.
var kubeletTunables = []string{
	"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops",
	"kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
}

var auditArchitectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// shieldKernel makes the shared kernel's settings read-only beneath root, and covers what describes
// this machine rather than the host with plain files kept in stage.
func shieldKernel(root, stage string) error {
	// Mounted first, the per-host network settings stay writable inside the read-only /proc/sys.
	err := mount(root+"/proc/sys/net", root+"/proc/sys/net", "", unix.MS_BIND, "")
	for _, path := range []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/acpi", "/proc/scsi", "/proc/fs"} {
		if path = root + path; exists(path) {
			err = errors.Join(err,
				mount(path, path, "", unix.MS_BIND|unix.MS_REC, ""),
				mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|inert, ""))
		}
	}
	for _, path := range []string{"/sys/block", "/sys/class/block", "/sys/dev/block"} {
		err = errors.Join(err, mountDir("tmpfs", root+path, inert|unix.MS_RDONLY, "mode=755"))
	}

	bootID, bootIDErr := os.ReadFile("/proc/sys/kernel/random/uuid")
	covers := map[string][]byte{
		"/proc/swaps":                     []byte("Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"),
		"/proc/partitions":                []byte("major minor  #blocks  name\n\n"),
		"/proc/diskstats":                 nil,
		"/proc/sys/kernel/random/boot_id": bootID,
	}
	for _, name := range kubeletTunables {
		covers["/proc/sys/"+name], _ = os.ReadFile("/proc/sys/" + name)
	}
	for path, content := range covers {
		if cover := filepath.Join(stage, filepath.Base(path)); exists(root + path) {
			err = errors.Join(err, os.WriteFile(cover, content, 0o644), mount(cover, root+path, "", unix.MS_BIND, ""))
		}
	}
	return errors.Join(err, bootIDErr)
}

// confine takes from the calling thread, and all that it starts, the means to change this machine's
// clock, modules, swap and kernel log level, to restart it, and to make nodes for its disks.
func confine() error {
	if auditArchitectures[runtime.GOARCH] == 0 {
		return fmt.Errorf("lab hosts run on amd64 and arm64, not %s", runtime.GOARCH)
	}
	for _, capability := range []uintptr{unix.CAP_SYS_TIME, unix.CAP_SYS_MODULE, unix.CAP_SYS_BOOT, unix.CAP_SYS_RAWIO} {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return fmt.Errorf("drop capability %d: %w", capability, err)
		}
	}
	filter := systemCallFilter()
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("install the system call filter: %w", errno)
	}
	return nil
}

// systemCallFilter denies what only a capability that containers need would otherwise guard.
func systemCallFilter() []unix.SockFilter {
	// Offsets in struct seccomp_data.
	const number, architecture, thirdArgument = 0, 4, 32
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skip := func(value uint32, ifEqual, otherwise uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: ifEqual, Jf: otherwise}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	deny := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	fileType := unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: unix.S_IFMT}
	return []unix.SockFilter{
		load(architecture), skip(auditArchitectures[runtime.GOARCH], 1, 0), allow,
		load(number),
		skip(unix.SYS_SWAPON, 0, 1), deny,
		skip(unix.SYS_SWAPOFF, 0, 1), deny,
		skip(unix.SYS_SYSLOG, 0, 1), deny,
		skip(unix.SYS_MKNODAT, 1, 0), allow,
		load(thirdArgument), fileType, skip(unix.S_IFBLK, 0, 1), deny,
		allow,
	}
}
