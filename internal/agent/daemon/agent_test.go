//go:build linux

package daemon

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/config"
)

const usersHosts = "127.0.0.1 localhost\r\n# no newline"

// agent is a process of its own on a machine, as it is under systemd.
type agent struct {
	*machine
	cfg     config.Config
	backend string
	dir     string
	notify  *net.UnixConn
	process *exec.Cmd
}

func newAgent(m *machine, backend string, cfg config.Config) *agent {
	t := m.t
	dir, err := os.MkdirTemp("", "agent") // t.TempDir is too long for a socket's path.
	must(t, err)
	cfg.Version, cfg.APIPort = config.Version, apiPort
	a := &agent{machine: m, cfg: cfg, backend: backend, dir: dir}
	must(t, os.WriteFile(a.path("hosts"), []byte(usersHosts), 0o644))
	a.notify, err = net.ListenUnixgram("unixgram", &net.UnixAddr{Name: a.path("notify")})
	must(t, err)
	t.Cleanup(func() {
		a.stop()
		if t.Failed() {
			t.Logf("log of %s:\n%s", cfg.NodeName, a.read("log"))
		}
		a.notify.Close()
		os.RemoveAll(dir)
	})
	return a
}

func (a *agent) path(name string) string { return filepath.Join(a.dir, name) }

// read returns nothing for a missing file.
func (a *agent) read(name string) string {
	content, _ := os.ReadFile(a.path(name))
	return string(content)
}

func (a *agent) spawn(role string) *exec.Cmd {
	log, err := os.OpenFile(a.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(a.t, err)
	defer log.Close()
	process := exec.Command("/proc/self/exe", a.dir, a.backend)
	// With no PATH, the agent finds no program to lean on, and no modprobe.
	process.Env = []string{roleVariable + "=" + role, "NOTIFY_SOCKET=" + a.path("notify")}
	process.Stderr = log
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	a.inside(func() { must(a.t, process.Start()) })
	return process
}

func (a *agent) launch() {
	content, err := json.Marshal(a.cfg)
	must(a.t, err)
	must(a.t, os.WriteFile(configIn(a.dir), content, 0o600))
	a.process = a.spawn("agent")
}

func (a *agent) awaitReady(limit time.Duration) error {
	must(a.t, a.notify.SetReadDeadline(time.Now().Add(limit)))
	message := make([]byte, 64)
	n, err := a.notify.Read(message)
	if err == nil && string(message[:n]) != "READY=1" {
		return fmt.Errorf("systemd was told %q", message[:n])
	}
	return err
}

func (a *agent) start() *agent {
	a.t.Helper()
	a.launch()
	must(a.t, a.awaitReady(30*time.Second))
	return a
}

func (a *agent) stop() {
	if process := a.process; process != nil {
		a.process = nil
		must(a.t, process.Process.Signal(syscall.SIGTERM))
		if err := process.Wait(); err != nil {
			a.t.Errorf("the agent stopped with %v", err)
		}
	}
}

func (a *agent) cleanup() {
	a.t.Helper()
	a.stop()
	must(a.t, a.spawn("cleanup").Wait())
}

func (a *agent) awaitLog(text string) {
	a.t.Helper()
	eventually(a.t, "the agent logs "+text, func() error { return contains(a.read("log"), text) })
}

func contains(text, part string) error {
	if !strings.Contains(text, part) {
		return fmt.Errorf("%q is not in %q", part, text)
	}
	return nil
}

func expectLogged(t *testing.T, a *agent, text string, want int) {
	t.Helper()
	if got := strings.Count(a.read("log"), text); got != want {
		t.Errorf("%q was logged %d times, want %d", text, got, want)
	}
}
