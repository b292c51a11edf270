package lock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/labtest"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/ssh/sshtest"
	"github.com/slipway-k8s/slipway/internal/wait"
)

var masters = []string{"10.77.0.11", "10.77.0.12", "10.77.0.13"}

func TestOnRealSSHD(t *testing.T) {
	lab := sshtest.Start(t, "test-lock", masters...)
	run := func(name string, test func(*testing.T, *labtest.Lab)) {
		t.Run(name, func(t *testing.T) { test(t, lab.For(t)) })
	}
	run("a rival is told who holds the lock until it is released", rivalIsRefused)
	run("a dropped connection lets go", droppedConnectionLetsGo)
	run("losing the majority cancels the run", losingMajorityCancels)
	run("a command that outlived its connection is waited for", workIsAwaited)
}

// newRun returns a lock, and a context that ends if the lock is lost.
func newRun(t *testing.T) (*Cluster, context.Context) {
	ctx, lost := context.WithCancelCause(t.Context())
	lock := New(lost)
	t.Cleanup(lock.Release)
	return lock, ctx
}

func rivalIsRefused(t *testing.T, lab *labtest.Lab) {
	lab.Sh(masters[0], `sed -i '1i echo chatter >&2' /root/.bashrc`)
	conn, rivalConn := sshtest.Connect(t, lab, masters[0]), sshtest.Connect(t, lab, masters[0])
	holder, holderCtx := newRun(t)
	interrupted, interrupt := context.WithCancel(holderCtx)
	must(t, holder.Take(interrupted, conn))
	// An interrupted run still has cleaning up to do.
	interrupt()

	rival, ctx := newRun(t)
	err := rival.Take(ctx, rivalConn)
	if !errors.Is(err, fault.ErrRefused) || !strings.Contains(err.Error(), "locked by "+holder.holder+";") || !strings.Contains(err.Error(), fmt.Sprint(os.Getpid())) {
		t.Fatalf("the rival got %v", err)
	}
	holder.Release()
	await(t, lab, "test ! -e /run/slipway.lock")
	must(t, rival.Take(ctx, rivalConn))
	must(t, context.Cause(holderCtx))
}

func droppedConnectionLetsGo(t *testing.T, lab *labtest.Lab) {
	conn, nextConn := sshtest.Connect(t, lab, masters[0]), sshtest.Connect(t, lab, masters[0])
	killed, ctx := newRun(t)
	must(t, killed.Take(ctx, conn))
	conn.Close()
	next, ctx := newRun(t)
	must(t, next.Take(ctx, nextConn))
	// The next holder must have the file that a third would open, not one that was deleted.
	lab.OnHost(masters[0], "flock", "-n", "/run/slipway.lock", "true").MustExit(1)
}

func losingMajorityCancels(t *testing.T, lab *labtest.Lab) {
	lock, ctx := newRun(t)
	var conns []*ssh.Client
	for i, ip := range masters {
		conns = append(conns, sshtest.Connect(t, lab, ip))
		must(t, lock.Take(ctx, conns[i]))
	}
	conns[0].Close()
	must(t, patience.For(t.Context(), "the first loss to be noticed", func(context.Context) error {
		lock.mu.Lock()
		defer lock.mu.Unlock()
		if lock.dropped == 0 {
			return errors.New("not yet")
		}
		return nil
	}))
	must(t, context.Cause(ctx))

	conns[1].Close()
	ctx, cancel := patience.Context(ctx)
	defer cancel()
	<-ctx.Done()
	if !errors.Is(context.Cause(ctx), ErrLost) {
		t.Errorf("the run ended with %v", context.Cause(ctx))
	}
}

func workIsAwaited(t *testing.T, lab *labtest.Lab) {
	killed, next := sshtest.Connect(t, lab, masters[0]), sshtest.Connect(t, lab, masters[0])
	must(t, next.Run(t.Context(), ssh.Command{Args: ssh.Script(AwaitWork + " && test ! -e " + WorkFile)}))

	lab.Sh(masters[0], "mkfifo /run/go-on")
	go func() {
		_ = killed.Run(t.Context(), ssh.Command{Args: Working(ssh.Script("touch /run/began; cat /run/go-on >/run/result")...)})
	}()
	await(t, lab, "test -e /run/began")
	must(t, next.Run(t.Context(), ssh.Command{Args: Working("true")}))
	killed.Close()

	seen := make(chan string, 1)
	go func() {
		output, err := next.Output(t.Context(), ssh.Script(AwaitWork+"; cat /run/result")...)
		seen <- fmt.Sprintf("%s %v", output, err)
	}()
	await(t, lab, "pgrep -fx 'flock "+WorkFile+" true'")
	lab.Sh(masters[0], `timeout 20 sh -c 'printf finished >/run/go-on'`)
	if got := <-seen; got != "finished <nil>" {
		t.Errorf("the next run saw %q", got)
	}
}

var patience = wait.Limit{Duration: 20 * time.Second}

// await polls a shell condition on the first master.
func await(t *testing.T, lab *labtest.Lab, condition string) {
	t.Helper()
	must(t, patience.For(t.Context(), condition, func(context.Context) error {
		if result := lab.OnHost(masters[0], "sh", "-c", condition); result.Code != 0 {
			return errors.New(result.String())
		}
		return nil
	}))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
