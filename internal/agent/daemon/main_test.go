//go:build linux

package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/podnet"
	"github.com/slipway-k8s/slipway/internal/agent/vip"
)

// roleVariable tells a copy of the test binary what to be.
const roleVariable = "SLIPWAY_AGENT_TEST_ROLE"

func TestMain(m *testing.M) {
	var err error
	switch role := os.Getenv(roleVariable); {
	case role == "agent":
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		err = hostIn(os.Args[1], os.Args[2]).run(ctx, configIn(os.Args[1]))
		stop()
	case role == "cleanup":
		err = hostIn(os.Args[1], os.Args[2]).cleanup(configIn(os.Args[1]))
	case role == "" && os.Geteuid() == 0:
		// In an empty network namespace, not even a broken test reaches this machine's network.
		// The tests mostly wait, so more of them than there are cores can run at once.
		tests := exec.Command("/proc/self/exe", append([]string{"-test.parallel=6"}, os.Args[1:]...)...)
		tests.Env = append(os.Environ(), roleVariable+"=tests")
		tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
		tests.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
		if err = tests.Run(); errors.Is(err, syscall.EPERM) {
			os.Exit(m.Run()) // Those that need namespaces will say so.
		}
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func hostIn(dir, backend string) host {
	h := host{
		hostsFile:   filepath.Join(dir, "hosts"),
		mirrorRoot:  dir,
		cni:         podnet.Dirs{Config: filepath.Join(dir, "net.d"), Leases: filepath.Join(dir, "networks")},
		openBackend: vip.NFTablesBackend,
	}
	if backend != "nftables" {
		h.openBackend = vip.BestBackend
	}
	return h
}

func configIn(dir string) string { return filepath.Join(dir, "agent.json") }

func needNamespaces(t *testing.T) {
	t.Helper()
	if os.Getenv(roleVariable) == "tests" {
		return
	}
	const why = "needs root, to make network namespaces"
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until check returns nil.
func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(15 * time.Second)
	for poll := time.Tick(50 * time.Millisecond); ; <-poll {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting until %s: %v", what, err)
		}
	}
}
