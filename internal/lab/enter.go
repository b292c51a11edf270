//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const hostPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Exec replaces this process with argv, inside the lab's network, and so returns only an error.
// Down will end that process and its descendants, and remove the lab's site from sitesDir.
func (l *Lab) Exec(ctx context.Context, argv []string, sitesDir string) error {
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return fault.BadInput("%w", err)
	}
	if sitesDir != "" && !slices.Contains(l.record.SitesDirs, sitesDir) {
		l.record.SitesDirs = append(l.record.SitesDirs, sitesDir)
		if err := l.save(); err != nil {
			return err
		}
	}
	if err := l.ensureFoundation(ctx); err != nil {
		return err
	}
	visitors := l.record.Cgroups.child("exec")
	if err := errors.Join(visitors.create(), visitors.add(os.Getpid())); err != nil {
		return err
	}
	return networkOf(l.dir).do(func() error {
		return fmt.Errorf("run %s: %w", program, syscall.Exec(program, argv, os.Environ()))
	})
}

// Shell runs argv, or else a login shell, as root on a host with this process's standard files, and
// returns its exit status. It closes l, and moves this process into a namespace host's cgroup for good.
func (l *Lab) Shell(ctx context.Context, ip netip.Addr, argv []string) (int, error) {
	h, err := l.host(ip)
	if err != nil {
		return 0, err
	}
	pid, handle, err := h.openInit()
	if err != nil {
		return 0, fault.Refused("%s: %w: run 'slipway lab start -c %s %[1]s'", ip, err, l.name)
	}
	defer unix.Close(handle)
	if len(argv) == 0 {
		argv = []string{"bash", "--login"}
	}
	env := []string{hostPath, "HOME=/root", "USER=root", "LOGNAME=root", "LANG=C.UTF-8", "TERM=" + os.Getenv("TERM")}
	if h.VM {
		l.Close()
		return h.shellInVM(ctx, argv, env)
	}

	// Under cgroup v2 the host's top cgroup admits no process, so we join its init's.
	initCgroup, err := cgroupOf(pid)
	if err != nil {
		return 0, err
	}
	if err := initCgroup.add(os.Getpid()); err != nil {
		return 0, err
	}

	cmd := rootCommand(argv, env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	if err := inHost(handle, cmd.Start); err != nil {
		return 0, err
	}
	l.Close()
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received)
		}
	}()
	return waitForStatus(cmd)
}

func rootCommand(argv, env []string) *exec.Cmd {
	// env searches the host's PATH, where exec.Command would search this process's.
	cmd := exec.Command("/usr/bin/env", append([]string{"--"}, argv...)...)
	cmd.Dir, cmd.Env = "/root", env
	return cmd
}

// waitForStatus returns the exit status that a shell would report.
func waitForStatus(cmd *exec.Cmd) (int, error) {
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// inHost runs work in the namespaces and root directory of the host whose init has this pidfd, as confined as the host is.
func inHost(init int, work func() error) error {
	return onSpareThread(func() error {
		// Threads share a root directory until told not to.
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return err
		}
		unix.Umask(0o022)
		if err := unix.Setns(init, bootNamespaces|unix.CLONE_NEWCGROUP); err != nil {
			return fmt.Errorf("enter the host: %w", err)
		}
		if err := confine(); err != nil {
			return err
		}
		return work()
	})
}
