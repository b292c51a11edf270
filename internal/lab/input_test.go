//go:build linux

package lab_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/labtest"
)

func TestBadInputMakesNoLab(t *testing.T) {
	l := labtest.New(t, oneHost("test-lab-input"))
	up := []string{"lab", "up", "-f", l.Clusterfile}
	for want, args := range map[string][]string{
		"loopback":          append(up, "--spare", "127.0.0.2"),
		"at most 100 hosts": append(up, "--spare", "10.77.1.0/24"),
		"--spare":           append(up, "--spare", "nonsense"),
		"cannot name a lab": {"lab", "down", "-c", "../test-lab-input-elsewhere"},
		"there is no lab":   {"lab", "exec", "-c", l.Name, "--", "true"},
		"not the IP":        {"lab", "stop", "-c", l.Name, "master0"},
		"unknown command":   {"lab", "dwon"},
	} {
		contains(t, labtest.Run(t, l.Outside(args...)).MustExit(2).Stderr, want)
	}
	for want, login := range map[string]string{"key file": "pk: missing", "cannot name a user": "user: a b, passwd: p"} {
		l.WriteClusterfile(strings.Replace(oneHost(l.Name), "passwd: secret", login, 1))
		contains(t, labtest.Run(t, l.Outside(up...)).MustExit(2).Stderr, want)
	}
	equal(t, "the lab exists", exists(filepath.Join(lab.LabsDir, l.Name)), false)
}

func TestOnlyRootIsServed(t *testing.T) {
	l := labtest.New(t, oneHost("test-lab-user"))
	// The program's directory may be closed to other users.
	program, err := os.Open(labtest.Binary(t))
	must(t, err)
	defer program.Close()
	cmd := l.Outside("lab", "down", "-c", l.Name)
	cmd.Path, cmd.ExtraFiles = "/proc/self/fd/3", []*os.File{program}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	contains(t, labtest.Run(t, cmd).MustExit(3).Stderr, "needs root")
}
