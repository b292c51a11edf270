package e2e

import (
	"bufio"
	"bytes"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/pkg/processor"
)

// moment is when a run is interrupted: at the end of a step on a host, or after a time.
type moment struct {
	step, host string
	after      time.Duration
}

func (m moment) String() string {
	if m.step == "" {
		return "after " + m.after.Round(100*time.Millisecond).String()
	}
	return strings.TrimSpace("after " + m.step + " " + m.host)
}

// watch runs slipway and calls reached at the moment, unless the run ends first. It returns the exit code, which is -1 after a kill.
func (c cluster) watch(at moment, reached func(*os.Process), args ...string) (code int, stderr string) {
	c.t.Helper()
	cmd := c.Command(append(slices.Clone(args), "-o", "json")...)
	var messages bytes.Buffer
	cmd.Stderr = &messages
	events, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		c.t.Fatal(err)
	}
	if at.step == "" {
		defer time.AfterFunc(at.after, func() { reached(cmd.Process) }).Stop()
	}
	for lines, seen := bufio.NewScanner(events), false; lines.Scan(); {
		event := decode[processor.Event](c.t, lines.Text())
		if !seen && event.Type == processor.EventDone && event.Step == at.step && event.Host == at.host {
			seen = true
			reached(cmd.Process)
		}
	}
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), messages.String()
}

// kill reports whether the signal came before the run's end.
func (c cluster) kill(at moment, args ...string) bool {
	c.t.Helper()
	code, stderr := c.watch(at, func(run *os.Process) { _ = run.Signal(syscall.SIGKILL) }, args...)
	if code > 0 {
		c.t.Fatalf("the run failed before it was killed %s:\n%s", at, stderr)
	}
	return code < 0
}

func (c cluster) mustKill(at moment, args ...string) {
	c.t.Helper()
	if !c.kill(at, args...) {
		c.t.Fatalf("the run ended without reaching the moment %s", at)
	}
}

// fromEmptyHome is another operator's machine: no record, no host keys and no image.
func (c cluster) fromEmptyHome() cluster {
	home := c.t.TempDir()
	elsewhere := cluster{c.WithEnv("SLIPWAY_HOME=" + home), c.t}
	elsewhere.Home = home
	return elsewhere
}

// wantBalanced checks the masters in a worker's rules for the VIP.
func (c cluster) wantBalanced(worker int, masters ...int) {
	c.t.Helper()
	want := strings.Join(slices.Sorted(slices.Values(ips(masters...))), " ") + " "
	c.eventually(30*time.Second, worker, `if [ -e /proc/net/ip_vs ]; then rules=$(ipvsadm -Ln); else rules=$(nft list table ip slipway-vip); fi
		listed=$(echo "$rules" | grep -oE '10\.77\.0\.[0-9]+' | grep -vx `+ip(worker)+` | sort -u | tr '\n' ' ')
		echo "$rules"; [ "$listed" = "`+want+`" ]`)
}

// wantForgotten checks that nothing a node or a later join would use still has a host's address.
func (c cluster) wantForgotten(gone int, master int, workers ...int) {
	c.t.Helper()
	c.eventually(time.Minute, master, "kubectl get configmaps,endpointslices -A -o yaml >/tmp/objects; ! grep -wF "+ip(gone)+" /tmp/objects")
	for _, host := range append(workers, master) {
		c.eventually(time.Minute, host, "{ cat /etc/kubernetes/*.conf /etc/slipway/agent.json /etc/hosts; nft list ruleset; ip route; } >/tmp/state; ! grep -wF "+ip(gone)+" /tmp/state")
	}
}
