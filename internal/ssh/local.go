package ssh

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// IsThisMachine reports that this process is root on the host with that address, and so needs no SSH to it.
// In a network namespace other than init's, the addresses are not those of the machine whose files it sees.
func IsThisMachine(ip netip.Addr) bool {
	own, ownErr := os.Readlink("/proc/self/ns/net")
	ofInit, initErr := os.Readlink("/proc/1/ns/net")
	if os.Geteuid() != 0 || ownErr != nil || initErr != nil || own != ofInit || ip.IsLoopback() {
		return false
	}
	addresses, _ := net.InterfaceAddrs() // without them, SSH is the way
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		prefix, _ := netip.ParsePrefix(address.String())
		return prefix.Addr() == ip
	})
}

// Local is a client of this machine.
func (d *Dialer) Local() *Client { return d.client(&thisMachine{}, "this machine") }

type thisMachine struct{ net.Dialer }

func (*thisMachine) Close() error { return nil }

type localExit struct{ *exec.ExitError }

func (e localExit) ExitStatus() int { return e.ExitCode() }

// run does as sshd does: the command has a session of its own and a bare environment, and a hang-up only ends its input.
func (*thisMachine) run(ctx context.Context, request string, stdin io.Reader, stdout, stderr io.Writer) error {
	cmd := exec.Command("/bin/sh", "-c", request)
	cmd.Env, cmd.SysProcAttr = []string{"HOME=/root", "PATH=/usr/bin:/bin"}, &syscall.SysProcAttr{Setsid: true}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, time.Minute
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { input.Close() })()
	go func() {
		_, _ = io.Copy(input, stdin)
		input.Close()
	}()
	err = cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return localExit{exit}
	}
	return err
}
