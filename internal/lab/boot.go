//go:build linux

package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// BootVerb is the hidden verb under "lab" by which the program must reach Boot.
const BootVerb = "boot"

const (
	// The cgroup namespace comes later, since its root is wherever the process is when it is made.
	bootNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWNET
	// bootedReport, on file descriptor 3, says that Boot is about to become systemd, or that its VM runs.
	bootedReport = "booted"
	bootLogFile  = "boot.log"
)

// bootOrder is what Boot reads on its standard input.
type bootOrder struct {
	IP     netip.Addr
	RootFS string
	Disk   string
	// Stage is an empty directory for Boot to mount on.
	Stage string
	// QEMU is the program that runs the host, if it is a VM.
	QEMU string
}

func (h host) bootLog() string { return filepath.Join(h.dir, bootLogFile) }

// powerOn starts this program again as the first process of new namespaces. That process does
// nothing until it gets its order, which is sent once it is in the host's cgroup. So if we are
// killed, either it sees the end of its input and exits, or Down can find it.
func (h host) powerOn() error {
	order, err := h.prepareBoot()
	if err := errors.Join(err, h.cgroup.create()); err != nil {
		return err
	}
	// QEMU appends a VM's console to it too.
	log, err := os.OpenFile(h.bootLog(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	reports, reporter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reports.Close()
	defer reporter.Close()

	cmd := exec.Command("/proc/self/exe", "lab", BootVerb)
	cmd.Dir, cmd.Env = "/", []string{}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{reporter}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	orders, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer orders.Close()
	if err := h.startInit(cmd); err != nil {
		return err
	}
	reporter.Close()
	// Not reaping it until we return keeps its number from being given to another process.
	defer func() { go func() { _ = cmd.Wait() }() }()

	pid := cmd.Process.Pid
	if err := errors.Join(h.cgroup.add(pid), h.plug(pid)); err != nil {
		return err
	}
	if err := json.NewEncoder(orders).Encode(order); err != nil {
		return err
	}
	if report, _ := io.ReadAll(reports); string(report) != bootedReport {
		_ = cmd.Wait()
		output, _ := os.ReadFile(h.bootLog())
		return fmt.Errorf("boot failed: %s", output)
	}
	return os.WriteFile(h.pidFile(), []byte(strconv.Itoa(pid)), 0o600)
}

func (h host) prepareBoot() (order bootOrder, err error) {
	order = bootOrder{IP: h.IP, RootFS: h.RootFS, Disk: h.disk()}
	if h.VM {
		order.QEMU, err = exec.LookPath(qemuProgram)
		return order, errors.Join(err, prepareVMDisk(order))
	}
	order.Stage = filepath.Join(h.dir, "stage")
	return order, errors.Join(os.MkdirAll(order.Stage, 0o700), prepareDisk(order))
}

func (h host) startInit(cmd *exec.Cmd) error {
	if h.VM {
		// Whatever files the caller of slipway left open, the supervisor must not hold them.
		if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
			return err
		}
		// QEMU runs in the lab's own network, where its tap device is.
		cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWPID
		return h.network.do(cmd.Start)
	}
	cmd.SysProcAttr.Cloneflags = bootNamespaces
	return cmd.Start()
}

// Boot turns the calling process into a host's systemd, and returns only if that fails.
// For a VM it supervises QEMU instead, and returns when the VM is off.
func Boot() error {
	if os.Getpid() != 1 {
		return fault.Refused("only 'slipway lab up' can boot a host")
	}
	var order bootOrder
	if err := json.NewDecoder(os.Stdin).Decode(&order); err != nil {
		return err
	}
	if order.QEMU != "" {
		return superviseVM(order)
	}
	// The cgroup namespace and the confinement belong to one thread, which must be the one that execs.
	runtime.LockOSThread()
	unix.Umask(0o022)
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("create a cgroup namespace: %w", err)
	}
	if err := configureInterface(order.IP); err != nil {
		return fmt.Errorf("configure %s: %w", hostInterface, err)
	}
	if err := switchRoot(order); err != nil {
		return err
	}
	// Whatever files the caller of slipway left open, the host must not hold them.
	if err := errors.Join(nameHost(order.IP), confine(), unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)); err != nil {
		return err
	}
	if _, err := unix.Write(3, []byte(bootedReport)); err != nil {
		return err
	}
	return syscall.Exec("/sbin/init", []string{"/sbin/init"}, []string{"container=slipway-lab"})
}

// nameHost writes only what a blank disk lacks, so later edits survive a restart.
func nameHost(ip netip.Addr) error {
	if exists("/etc/hostname") {
		return nil
	}
	hosts := "127.0.0.1\tlocalhost\n127.0.1.1\t" + hostname(ip) + "\n::1\tlocalhost ip6-localhost ip6-loopback\n"
	return errors.Join(
		os.WriteFile("/etc/hosts", []byte(hosts), 0o644),
		// Nothing answers there, but CoreDNS will not start without an upstream server.
		os.WriteFile("/etc/resolv.conf", []byte("nameserver "+Gateway.String()+"\n"), 0o644),
		os.WriteFile("/etc/hostname", []byte(hostname(ip)+"\n"), 0o644),
	)
}
