//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

var errPoweredOff = errors.New("the host is powered off")

// host is one host of a lab.
type host struct {
	hostRecord
	name    string
	dir     string
	cgroup  cgroup
	network network
}

func (l *Lab) hostAt(index int) host {
	r := l.record.Hosts[index]
	name := hostname(r.IP)
	return host{r, name, filepath.Join(l.dir, name), l.record.Cgroups.child(name), networkOf(l.dir)}
}

// disk holds all that survives a power cut.
func (h host) disk() string { return filepath.Join(h.dir, "disk") }

// pidFile is written only once the host's init has left this machine's root directory behind.
// A VM's names the process that supervises QEMU.
func (h host) pidFile() string { return filepath.Join(h.dir, "init.pid") }

// Stop cuts a host's power.
func (l *Lab) Stop(ctx context.Context, ip netip.Addr) error {
	return l.onHost(ctx, ip, host.powerOff)
}

// Start boots a host from the disk it has, unless it is running, and waits for its sshd.
func (l *Lab) Start(ctx context.Context, ip netip.Addr) error {
	return l.onHost(ctx, ip, host.start)
}

// Wipe reinstalls a host, and waits for its sshd.
func (l *Lab) Wipe(ctx context.Context, ip netip.Addr) error {
	return l.onHost(ctx, ip, host.checkBootable, host.powerOff, host.eraseDisk, host.start)
}

func (l *Lab) onHost(ctx context.Context, ip netip.Addr, steps ...func(host, context.Context) error) error {
	if _, err := l.host(ip); err != nil {
		return err
	}
	if err := l.ensureFoundation(ctx); err != nil {
		return err
	}
	for _, step := range steps {
		if err := step(l.hostAt(l.hostIndex(ip)), ctx); err != nil {
			return fmt.Errorf("%s: %w", ip, err)
		}
	}
	return nil
}

func (h host) start(ctx context.Context) error {
	if !h.running() {
		if err := h.checkBootable(ctx); err != nil {
			return err
		}
		// Clears away a boot that was interrupted, or a host that shut itself down.
		if err := h.powerOff(ctx); err != nil {
			return err
		}
		if err := h.powerOn(); err != nil {
			return err
		}
	}
	if err := h.install(ctx); err != nil {
		return err
	}
	return h.waitFor(ctx, "sshd to answer", func() bool { return h.sshAnswers(ctx) })
}

func (h host) checkBootable(context.Context) error {
	if !exists(h.RootFS) {
		return fmt.Errorf("its root file system %s has been removed: take the lab down and bring it up again", h.RootFS)
	}
	if h.VM {
		return checkVMTools()
	}
	return nil
}

// powerOff pulls the cable first, so peers are not told that their connections have closed.
func (h host) powerOff(ctx context.Context) error {
	if err := os.Remove(h.pidFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := h.network.unplug(h.IP); err != nil {
		return err
	}
	return h.cgroup.destroy(ctx)
}

// eraseDisk moves the disk aside first, so an interruption cannot leave half of one to boot from.
func (h host) eraseDisk(context.Context) error {
	erased := filepath.Join(h.dir, "erased")
	if err := removeTree(erased); err != nil {
		return err
	}
	if err := os.Rename(h.disk(), erased); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return removeTree(erased)
}

// openInit returns the number of the host's first process, and a pidfd that the caller closes.
func (h host) openInit() (pid, handle int, err error) {
	text, _ := os.ReadFile(h.pidFile())
	if pid, err = strconv.Atoi(string(text)); err != nil {
		return 0, 0, errPoweredOff
	}
	if handle, err = unix.PidfdOpen(pid, 0); err != nil {
		return 0, 0, errPoweredOff
	}
	// The number may have passed to another process. One that has ended has no root directory.
	_, err = os.Stat(fmt.Sprintf("/proc/%d/root", pid))
	if err != nil || !isNamespaceInit(pid) || !h.cgroup.holds(pid) {
		unix.Close(handle)
		return 0, 0, errPoweredOff
	}
	return pid, handle, nil
}

func isNamespaceInit(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(status)) {
		if strings.HasPrefix(line, "NSpid:") {
			return strings.HasSuffix(line, "\t1\n")
		}
	}
	return false
}

func (h host) running() bool {
	_, handle, err := h.openInit()
	if err == nil {
		unix.Close(handle)
	}
	return err == nil
}

// waitFor gives up at once if the host goes down.
func (h host) waitFor(ctx context.Context, condition string, done func() bool) error {
	limit := patience
	if h.VM {
		limit = bootPatience
	}
	return waitUpTo(ctx, limit, condition, func() (bool, error) {
		if done() {
			return true, nil
		}
		if !h.running() {
			return false, fmt.Errorf("%w: see %s", errPoweredOff, h.bootLog())
		}
		return false, nil
	})
}

func (h host) sshAnswers(ctx context.Context) bool {
	deadline := time.Now().Add(5 * time.Second)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	conn, err := h.network.dial(ctx, "tcp", netip.AddrPortFrom(h.IP, h.Account.Port).String())
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(deadline)
	greeting, _ := io.ReadAll(io.LimitReader(conn, 4))
	return string(greeting) == "SSH-"
}
