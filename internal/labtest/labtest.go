// Package labtest gives end-to-end tests a lab, driven through the slipway program as a user would.
package labtest

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Lab is one test's lab. Labs are machine-wide, so each test needs a cluster name of its own.
type Lab struct {
	// Name is the name of the cluster, and of the lab.
	Name string
	// Home is $SLIPWAY_HOME for every command.
	Home string
	// Clusterfile is the path of the file that the lab was started from.
	Clusterfile string
	// Env holds more K=V items for every command.
	Env []string
	// VMs are the addresses that Up makes VM hosts. One that is not in the Clusterfile is a spare.
	VMs []string

	t testing.TB
}

// RequireRoot skips the test where no lab can run, or fails it when CI=true.
func RequireRoot(t testing.TB) {
	t.Helper()
	if runtime.GOOS == "linux" && os.Geteuid() == 0 {
		return
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("this test needs root on Linux, and CI must not skip it")
	}
	t.Skip("this test needs root on Linux")
}

// Start boots a host for each address in the Clusterfile and in spares, until the test ends.
func Start(t testing.TB, clusterfileText string, spares ...string) *Lab {
	t.Helper()
	l := New(t, clusterfileText)
	l.Up(spares...)
	return l
}

// StartWithVMs is Start where the addresses in vms, from the Clusterfile or not, are VM hosts.
func StartWithVMs(t testing.TB, clusterfileText string, vms []string, spares ...string) *Lab {
	t.Helper()
	l := New(t, clusterfileText)
	l.VMs = vms
	l.Up(spares...)
	return l
}

// New is Start without Up. It removes any lab of the same name that an earlier run left.
func New(t testing.TB, clusterfileText string) *Lab {
	t.Helper()
	RequireRoot(t)
	l := &Lab{Home: t.TempDir(), Clusterfile: filepath.Join(t.TempDir(), "Clusterfile"), t: t}
	l.WriteClusterfile(clusterfileText)
	cluster, err := clusterfile.Load(l.Clusterfile)
	if err != nil {
		t.Fatal(err)
	}
	l.Name = cluster.Name
	l.Down()
	t.Cleanup(l.Down)
	return l
}

// For returns the same lab reporting to t, for use in a subtest.
func (l *Lab) For(t testing.TB) *Lab {
	sub := *l
	sub.t = t
	return &sub
}

// WithEnv returns the same lab with more K=V items for its commands.
func (l *Lab) WithEnv(env ...string) *Lab {
	with := *l
	with.Env = append(append([]string{}, l.Env...), env...)
	return &with
}

// WriteClusterfile replaces the lab's Clusterfile.
func (l *Lab) WriteClusterfile(text string) {
	l.t.Helper()
	if err := os.WriteFile(l.Clusterfile, []byte(text), 0o600); err != nil {
		l.t.Fatal(err)
	}
}

// Outside returns an unstarted slipway command on this machine's own network. It is for the lab verbs.
func (l *Lab) Outside(args ...string) *exec.Cmd {
	l.t.Helper()
	cmd := exec.Command(Binary(l.t), args...)
	cmd.Env = append(append(os.Environ(), "SLIPWAY_HOME="+l.Home), l.Env...)
	return cmd
}

// Exec returns an unstarted command that runs argv inside the lab's network. Its process becomes argv's.
func (l *Lab) Exec(argv ...string) *exec.Cmd {
	l.t.Helper()
	return l.Outside(append([]string{"lab", "exec", "-c", l.Name, "--"}, argv...)...)
}

// Command returns an unstarted slipway command inside the lab's network.
func (l *Lab) Command(args ...string) *exec.Cmd {
	l.t.Helper()
	return l.Exec(append([]string{Binary(l.t)}, args...)...)
}

// Slipway runs slipway inside the lab's network.
func (l *Lab) Slipway(args ...string) Result {
	l.t.Helper()
	return Run(l.t, l.Command(args...))
}

// HostCommand returns an unstarted command that runs argv as root on a host.
func (l *Lab) HostCommand(ip string, argv ...string) *exec.Cmd {
	l.t.Helper()
	return l.Outside(append([]string{"lab", "shell", "-c", l.Name, ip, "--"}, argv...)...)
}

// OnHost runs argv as root on a host.
func (l *Lab) OnHost(ip string, argv ...string) Result {
	l.t.Helper()
	return Run(l.t, l.HostCommand(ip, argv...))
}

// Sh runs a shell script, which must succeed, as root on a host, and returns its trimmed output.
func (l *Lab) Sh(ip, script string) string {
	l.t.Helper()
	return strings.TrimSpace(l.OnHost(ip, "sh", "-ec", script).Must().Stdout)
}

// Up boots the hosts of the Clusterfile, spares and VMs that are not running.
func (l *Lab) Up(spares ...string) {
	l.t.Helper()
	args := []string{"lab", "up", "-f", l.Clusterfile}
	for _, spare := range spares {
		args = append(args, "--spare", spare)
	}
	for _, vm := range l.VMs {
		args = append(args, "--vm", vm)
	}
	Run(l.t, l.Outside(args...)).Must()
}

// Stop cuts a host's power.
func (l *Lab) Stop(ip string) { l.t.Helper(); l.verb("stop", ip) }

// Start boots a stopped host.
func (l *Lab) Start(ip string) { l.t.Helper(); l.verb("start", ip) }

// Wipe reinstalls a host.
func (l *Lab) Wipe(ip string) { l.t.Helper(); l.verb("wipe", ip) }

// Down removes the lab. The end of the test does so too.
func (l *Lab) Down() { l.t.Helper(); l.verb("down") }

func (l *Lab) verb(verb string, args ...string) {
	l.t.Helper()
	Run(l.t, l.Outside(append([]string{"lab", verb, "-c", l.Name}, args...)...)).Must()
}

// DialContext connects from inside the lab's network to a numeric address.
func (l *Lab) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return lab.DialContext(ctx, l.Name, network, address)
}
