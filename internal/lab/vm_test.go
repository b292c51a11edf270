//go:build linux && long

package lab_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/labtest"
)

// vmIP is a spare, in another subnet than the namespace host at oneIP.
const vmIP = "10.77.1.21"

// One VM serves every step, since a boot is slow.
func TestVMHost(t *testing.T) {
	l := labtest.New(t, clusterfile("test-lab-vm", "{user: ops, passwd: secret, port: 2222}", "[{ips: ["+oneIP+"], roles: [master]}]"))
	adoptOrphans(t)
	l.VMs = []string{vmIP}
	for _, step := range []struct {
		name  string
		check func(*testing.T, *labtest.Lab)
	}{
		{"a killed up leaves nothing after down", vmKilledUp},
		{"boots as a blank host", vmIsABlankHost},
		{"has its own kernel", vmHasItsOwnKernel},
		{"keeps its kind", vmKeepsItsKind},
		{"shell passes on streams, status and signals", vmShell},
		{"shell needs neither sshd nor the network", vmShellStandsAlone},
		{"comes back from a reboot", vmReboots},
		{"stop keeps the disk and wipe does not", vmStopAndWipe},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.check(t, l.For(t)) }) {
			return
		}
	}
	l.Down()
	assertNothingLeft(t, l)
}

func logInToVM(t *testing.T, l *labtest.Lab) *session {
	t.Helper()
	return mustLogIn(t, l, vmIP+":2222", "ops", ssh.Password("secret"))
}

func vmKilledUp(t *testing.T, l *labtest.Lab) {
	up := l.Outside("lab", "up", "-f", l.Clusterfile, "--vm", vmIP)
	must(t, up.Start())
	ended := make(chan error, 1)
	go func() { ended <- up.Wait() }()
	// The image may have to be built first, which takes longer than eventually allows.
	for !exists(filepath.Join(lab.LabsDir, l.Name, "host-10-77-1-21", "init.pid")) {
		select {
		case err := <-ended:
			t.Fatalf("up ended before QEMU ran: %v", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
	must(t, up.Process.Kill())
	<-ended
	l.Down()
	assertNothingLeft(t, l)
}

func vmIsABlankHost(t *testing.T, l *labtest.Lab) {
	started := time.Now()
	l.Up()
	t.Log("up took", time.Since(started))
	equal(t, "sudo", logInToVM(t, l).output(t, "sudo -S id -un", "secret\n"), "root")
	equal(t, "hostname", l.Sh(vmIP, "hostname"), "host-10-77-1-21")
	equal(t, "network devices", l.Sh(vmIP, "ls /sys/class/net | xargs"), "eth0 lo")
	equal(t, "failed units", l.Sh(vmIP, "systemctl --failed --no-legend"), "")
	contains(t, l.Sh(vmIP, "ip route show default"), lab.Gateway.String())
	for from, to := range map[string]string{vmIP: oneIP, oneIP: vmIP} {
		equal(t, "greeting of "+to, l.OnHost(from, "bash", "-c", "head -c 4 </dev/tcp/"+to+"/2222").Stdout, "SSH-")
	}
	if free := number(t, l.Sh(vmIP, "df --output=avail -B1 / | tail -1")); free < 8<<30 {
		t.Errorf("the disk has %d bytes free", free)
	}
	assertClockIsRight(t, l)
}

func number(t *testing.T, text string) int64 {
	t.Helper()
	n, err := strconv.ParseInt(text, 10, 64)
	must(t, err)
	return n
}

func assertClockIsRight(t *testing.T, l *labtest.Lab) {
	t.Helper()
	before := time.Now()
	inVM := time.Unix(0, number(t, l.Sh(vmIP, "date +%s%N")))
	after := time.Now()
	t.Logf("the VM's clock read %s into a command of %s", inVM.Sub(before), after.Sub(before))
	if inVM.Before(before.Add(-time.Second)) || inVM.After(after.Add(time.Second)) {
		t.Error("that is over a second out")
	}
}

func vmHasItsOwnKernel(t *testing.T, l *labtest.Lab) {
	const balance = "modprobe ip_vs; ipvsadm -A -t 10.103.97.2:6443; ipvsadm -a -t 10.103.97.2:6443 -r " + oneIP + ":6443 -m; ipvsadm -Ln"
	contains(t, l.Sh(vmIP, balance), "-> "+oneIP+":6443")
	l.Sh(vmIP, "modprobe -a iscsi_tcp rbd br_netfilter overlay vxlan")
	equal(t, "cgroups", l.Sh(vmIP, "stat -fc %T /sys/fs/cgroup"), "cgroup2fs")
	equal(t, "udev", l.Sh(vmIP, "systemctl is-active systemd-udevd"), "active")
}

const bootID = "cat /proc/sys/kernel/random/boot_id"

func vmKeepsItsKind(t *testing.T, l *labtest.Lab) {
	boot := l.Sh(vmIP, bootID)
	l.Up(vmIP)
	contains(t, labtest.Run(t, l.Outside("lab", "up", "-f", l.Clusterfile, "--spare", vmIP)).MustExit(2).Stderr, vmIP+" is a VM")
	equal(t, "boot", l.Sh(vmIP, bootID), boot)
	list := strings.Join(strings.Fields(labtest.Run(t, l.Outside("lab", "list")).Must().Stdout), " ")
	contains(t, list, l.Name+" host-10-77-0-11 namespace")
	contains(t, list, l.Name+" host-10-77-1-21 vm")
}

func vmShell(t *testing.T, l *labtest.Lab) {
	// More than any window or buffer on the way holds.
	input := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	cmd := l.HostCommand(vmIP, "sh", "-c", `cat; printf %s "$(id -un) $1" >&2; exit 7`, "sh", "it's $text\xff")
	cmd.Stdin = bytes.NewReader(input)
	result := labtest.Run(t, cmd)
	equal(t, "status", result.Code, 7)
	equal(t, "output is the input", result.Stdout == string(input), true)
	equal(t, "errors", result.Stderr, "root it's $text\xff")
	l.OnHost(vmIP, "no-such-program").MustExit(127)

	var waiting []*exec.Cmd
	for i := range 8 {
		cmd := l.HostCommand(vmIP, "sh", "-c", fmt.Sprintf("trap 'exit %d' TERM; echo started; while sleep 1; do :; done", 10+i))
		startAndReadLine(t, cmd)
		waiting = append(waiting, cmd)
	}
	for i, cmd := range waiting {
		must(t, cmd.Process.Signal(syscall.SIGTERM))
		_ = cmd.Wait()
		equal(t, "status after a signal", cmd.ProcessState.ExitCode(), 10+i)
	}

	abandoned := l.HostCommand(vmIP, "sh", "-c", "echo started; exec sleep 600")
	startAndReadLine(t, abandoned)
	must(t, abandoned.Process.Kill())
	_ = abandoned.Wait()
	eventually(t, "the command of a killed caller has ended", func() bool { return l.OnHost(vmIP, "pgrep", "-x", "sleep").Code == 1 })

	// script gives the caller a terminal.
	onTerminal := l.Outside()
	onTerminal.Path, onTerminal.Args = "/usr/bin/script", []string{"script", "-qec", "stty rows 31 cols 97; " + l.HostCommand(vmIP, "stty", "size").String(), "/dev/null"}
	contains(t, labtest.Run(t, onTerminal).Must().Stdout, "31 97")
}

func vmShellStandsAlone(t *testing.T, l *labtest.Lab) {
	l.Sh(vmIP, "systemctl stop ssh; ip link set eth0 down")
	l.OnHost(vmIP, "systemctl", "restart", "lab-guest").MustExit(137)
	equal(t, "eth0", l.Sh(vmIP, "cat /sys/class/net/eth0/operstate"), "down")
}

func vmReboots(t *testing.T, l *labtest.Lab) {
	boot := l.Sh(vmIP, bootID)
	l.OnHost(vmIP, "sh", "-c", "reboot; exec sleep 600")
	eventually(t, "the VM has booted again", func() bool {
		result := l.OnHost(vmIP, "sh", "-c", bootID)
		return result.Code == 0 && strings.TrimSpace(result.Stdout) != boot
	})
	l.Start(vmIP)
	logInToVM(t, l)
	assertClockIsRight(t, l)
}

func vmStopAndWipe(t *testing.T, l *labtest.Lab) {
	const files = "ls /etc/kept /run/lost 2>/dev/null | xargs"
	hostKey := logInToVM(t, l).hostKey
	machineID := l.Sh(vmIP, "touch /etc/kept /run/lost; sync; cat /etc/machine-id")
	shell := l.HostCommand(vmIP, "sh", "-c", "echo started; exec sleep 600")
	startAndReadLine(t, shell)
	open, err := l.DialContext(t.Context(), "tcp", vmIP+":2222")
	must(t, err)
	defer open.Close()

	l.Stop(vmIP)
	_ = shell.Wait()
	equal(t, "status of an open shell", shell.ProcessState.ExitCode(), 137)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := l.DialContext(ctx, "tcp", vmIP+":2222"); err == nil || errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a stopped host answered: %v", err)
	}
	must(t, open.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	if _, err := io.ReadAll(open); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a power cut told the peer that its connection had ended: %v", err)
	}
	contains(t, l.OnHost(vmIP, "true").MustExit(3).Stderr, "lab start")

	started := time.Now()
	l.Start(vmIP)
	t.Log("start took", time.Since(started))
	equal(t, "host key", logInToVM(t, l).hostKey, hostKey)
	equal(t, "machine id", l.Sh(vmIP, "cat /etc/machine-id"), machineID)
	equal(t, "files", l.Sh(vmIP, files), "/etc/kept")

	l.OnHost(vmIP, "sh", "-c", "poweroff; exec sleep 600")
	eventually(t, "the VM has shut itself down", func() bool { return l.OnHost(vmIP, "true").Code == 3 })
	l.Wipe(vmIP)
	if logInToVM(t, l).hostKey == hostKey || l.Sh(vmIP, "cat /etc/machine-id") == machineID {
		t.Error("a wiped host kept its identity")
	}
	equal(t, "files", l.Sh(vmIP, files), "")
}
