//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// GuestVerb is the hidden verb under "lab" by which the program must reach Guest.
const GuestVerb = "guest"

const (
	guestPort = "/dev/vport*p1"
	// configuredMarker keeps a restarted Guest from undoing what was done to the network since boot.
	configuredMarker = "/run/lab-guest.configured"
)

// Guest is the lab's service inside a VM: it gives the host its name and address, and runs commands for Shell.
func Guest(ctx context.Context) error {
	parameters, err := os.ReadFile("/proc/cmdline")
	if err != nil {
		return err
	}
	_, address, _ := strings.Cut(string(parameters), addressParameter)
	address, _, _ = strings.Cut(address, " ")
	ip, err := netip.ParseAddr(address)
	if err != nil {
		return fault.Refused("only a lab's VM can run this")
	}
	if !exists(configuredMarker) {
		if err := configureGuest(ip); err != nil {
			return err
		}
	}
	if _, err := daemon.SdNotify(true, daemon.SdNotifyReady); err != nil {
		return err
	}
	var ports []string
	err = waitFor(ctx, "the serial port", func() (found bool, err error) {
		ports, err = filepath.Glob(guestPort)
		return len(ports) > 0, err
	})
	if err != nil {
		return err
	}
	port, err := os.OpenFile(ports[0], os.O_RDWR, 0)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { port.Close() })
	return serveChannels(serialPort{port}, serveCommand, setClock)
}

// setClock improves on the hardware clock, which the kernel reads only to the second.
func setClock(requests <-chan *ssh.Request) {
	for request := range requests {
		var clock clockMessage
		ok := request.Type == clockRequest && ssh.Unmarshal(request.Payload, &clock) == nil
		if ok {
			now := unix.NsecToTimespec(int64(clock.UnixNano))
			ok = unix.ClockSettime(unix.CLOCK_REALTIME, &now) == nil
		}
		_ = request.Reply(ok, nil)
	}
}

func configureGuest(ip netip.Addr) error {
	if !exists("/etc/hostname") {
		if err := errors.Join(unix.Sethostname([]byte(hostname(ip))), nameHost(ip)); err != nil {
			return err
		}
		// A power cut must not leave these files empty.
		unix.Sync()
	}
	if err := configureInterface(ip); err != nil {
		return fmt.Errorf("configure %s: %w", hostInterface, err)
	}
	return os.WriteFile(configuredMarker, nil, 0o644)
}

// serialPort is a net.Conn. Until the relay connects, a write waits but a read would find the end.
// The SSH protocol starts with a write.
type serialPort struct{ *os.File }

func (p serialPort) LocalAddr() net.Addr  { return &net.UnixAddr{Name: p.Name()} }
func (p serialPort) RemoteAddr() net.Addr { return p.LocalAddr() }
