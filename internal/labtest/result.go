package labtest

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	// Code is -1 if a signal ended the command.
	Code int

	command string
	t       testing.TB
}

// Run runs cmd to its end. It fails the test only if cmd cannot be started.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), cmd.String(), t}
}

// Must fails the test unless the command succeeded.
func (r Result) Must() Result { r.t.Helper(); return r.MustExit(0) }

// MustExit fails the test unless the command exited with code.
func (r Result) MustExit(code int) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("want exit %d from %s", code, r)
	}
	return r
}

func (r Result) String() string {
	return fmt.Sprintf("%s\nexit %d\nstdout:\n%s\nstderr:\n%s", r.command, r.Code, r.Stdout, r.Stderr)
}
