//go:build linux

package lab_test

import (
	"os"
	"path/filepath"
	"runtime"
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
		"--vm":              append(up, "--vm", "nonsense"),
		"has the SSH port":  append(up, "--vm", oneIP+":2222"),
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

func TestAVMWithoutItsToolsIsRefused(t *testing.T) {
	l := labtest.New(t, oneHost("test-lab-tools"))
	if runtime.GOARCH != "amd64" {
		t.Skip("VM hosts need amd64")
	}
	tools := t.TempDir()
	up := func() string {
		return labtest.Run(t, l.WithEnv("PATH="+tools).Outside("lab", "up", "-f", l.Clusterfile, "--vm", oneIP)).MustExit(3).Stderr
	}
	contains(t, up(), "install the package qemu-system-x86")
	must(t, os.WriteFile(filepath.Join(tools, "qemu-system-x86_64"), nil, 0o700))
	contains(t, up(), "install the package e2fsprogs")
	equal(t, "the lab exists", exists(filepath.Join(lab.LabsDir, l.Name)), false)
}

func TestANamespaceHostCannotBecomeAVM(t *testing.T) {
	l := labtest.Start(t, oneHost("test-lab-kind"))
	result := labtest.Run(t, l.Outside("lab", "up", "-f", l.Clusterfile, "--vm", oneIP))
	contains(t, result.MustExit(2).Stderr, oneIP+" is a namespace host")
	equal(t, "running", isRunning(t, l), true)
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
