//go:build linux

package lab_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/labtest"
)

func TestStopKeepsTheDiskAndWipeDoesNot(t *testing.T) {
	l := labtest.Start(t, oneHost("test-lab-power"))
	connect := func() *session { return mustLogIn(t, l, oneIP+":22", "root", ssh.Password("secret")) }
	const files = "ls /etc/kept /var/kept /run/lost 2>/dev/null | xargs"
	first := connect()
	machineID := l.Sh(oneIP, "touch /etc/kept /var/kept /run/lost; cat /etc/machine-id")
	open, err := l.DialContext(t.Context(), "tcp", oneIP+":22")
	must(t, err)
	defer open.Close()

	l.Stop(oneIP)
	l.Stop(oneIP)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := l.DialContext(ctx, "tcp", oneIP+":22"); err == nil || errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a stopped host answered: %v", err)
	}
	must(t, open.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	if _, err := io.ReadAll(open); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a power cut told the peer that its connection had ended: %v", err)
	}
	contains(t, l.OnHost(oneIP, "true").MustExit(3).Stderr, "lab start")
	equal(t, "running", isRunning(t, l), false)

	l.Start(oneIP)
	equal(t, "running", isRunning(t, l), true)
	equal(t, "host key", connect().hostKey, first.hostKey)
	equal(t, "machine id", l.Sh(oneIP, "cat /etc/machine-id"), machineID)
	equal(t, "files", l.Sh(oneIP, files), "/etc/kept /var/kept")

	l.Wipe(oneIP)
	if connect().hostKey == first.hostKey || l.Sh(oneIP, "cat /etc/machine-id") == machineID {
		t.Error("a wiped host kept its identity")
	}
	equal(t, "files", l.Sh(oneIP, files), "")

	l.OnHost(oneIP, "systemctl", "poweroff")
	eventually(t, "the host has shut itself down", func() bool { return !isRunning(t, l) })
	l.Up()
	connect()
}

func isRunning(t *testing.T, l *labtest.Lab) bool {
	t.Helper()
	var labs []lab.Status
	must(t, json.Unmarshal([]byte(labtest.Run(t, l.Outside("lab", "list", "-o", "json")).Must().Stdout), &labs))
	return slices.ContainsFunc(labs, func(s lab.Status) bool { return s.Name == l.Name && s.Hosts[0].Running })
}
