//go:build linux

package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

// prepareDisk makes the overlay's directories, and a plain /var, since containerd cannot put overlays on an overlay.
func prepareDisk(order bootOrder) error {
	upper, work, plainVar := order.Disk+"/upper", order.Disk+"/work", order.Disk+"/var"
	// A volatile overlay marks its work directory as unfit to be used again.
	err := errors.Join(removeTree(work), os.MkdirAll(work, 0o700), os.MkdirAll(upper, 0o755), os.Chmod(upper, 0o755))
	if err != nil || exists(plainVar) {
		return err
	}
	partial := plainVar + ".partial"
	if err := removeTree(partial); err != nil {
		return err
	}
	if err := runTool(exec.Command("cp", "-a", order.RootFS+"/var", partial)); err != nil {
		return err
	}
	return os.Rename(partial, plainVar)
}

// switchRoot assembles the host's file systems and leaves this machine's behind.
func switchRoot(order bootOrder) error {
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := mount("tmpfs", order.Stage, "tmpfs", inert, "mode=755"); err != nil {
		return err
	}
	root := filepath.Join(order.Stage, "root")
	// Without volatile, every power cut would wait for this machine's whole file system to be synced.
	layers := fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work,volatile", order.RootFS, order.Disk)
	if err := mountDir("overlay", root, 0, layers); err != nil {
		return fmt.Errorf("%w (%s must be on a file system that can hold an overlay, such as ext4 or XFS)", err, labsDir)
	}
	err := errors.Join(
		mount(order.Disk+"/var", root+"/var", "", unix.MS_BIND, ""),
		mountDevices(root+"/dev"),
		mountDir("proc", root+"/proc", inert, ""),
		mountDir("sysfs", root+"/sys", inert|unix.MS_RDONLY, ""),
		mountCgroups(root),
	)
	if err != nil {
		return err
	}
	if err := shieldKernel(root, order.Stage); err != nil {
		return err
	}
	if err := unix.Chdir(root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount the old root: %w", err)
	}
	return errors.Join(unix.Chdir("/"), mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""))
}

func mountDevices(dev string) error {
	if err := mountDir("tmpfs", dev, unix.MS_NOSUID, "mode=755"); err != nil {
		return err
	}
	node := func(name string, mode os.FileMode, major, minor uint32) error {
		path := filepath.Join(dev, name)
		return errors.Join(unix.Mknod(path, unix.S_IFCHR, int(unix.Mkdev(major, minor))), os.Chmod(path, mode))
	}
	return errors.Join(
		node("null", 0o666, 1, 3),
		node("zero", 0o666, 1, 5),
		node("full", 0o666, 1, 7),
		node("random", 0o666, 1, 8),
		node("urandom", 0o666, 1, 9),
		node("tty", 0o666, 5, 0),
		// The kubelet will not start without it.
		node("kmsg", 0o644, 1, 11),
		mountDir("devpts", dev+"/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=666,mode=620,gid=5"),
		os.Symlink("pts/ptmx", dev+"/ptmx"),
	)
}

// mountCgroups repeats this machine's layout, whichever version it is, rooted at the host's own cgroup.
func mountCgroups(root string) error {
	hierarchies, err := hierarchiesOf("self")
	if err != nil {
		return err
	}
	if hierarchies[0].mountpoint != cgroupRoot {
		if err := mountDir("tmpfs", root+cgroupRoot, inert, "mode=755"); err != nil {
			return err
		}
	}
	for _, h := range hierarchies {
		if h.controllers == "" {
			err = errors.Join(err, mountDir("cgroup2", root+h.mountpoint, inert, ""))
		} else {
			err = errors.Join(err, mountDir("cgroup", root+h.mountpoint, inert, h.controllers))
		}
	}
	// Controllers that share a hierarchy, such as cpu,cpuacct, are also reached by links.
	entries, _ := os.ReadDir(cgroupRoot)
	for _, entry := range entries {
		path := filepath.Join(cgroupRoot, entry.Name())
		if target, notLink := os.Readlink(path); notLink == nil {
			err = errors.Join(err, os.Symlink(target, root+path))
		}
	}
	return err
}

func mountDir(fsType, target string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return mount(fsType, target, fsType, flags, options)
}

func mount(source, target, fsType string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, fsType, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}
