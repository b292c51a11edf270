package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/slipway-k8s/slipway/internal/redact"
)

const errorLines = 15

// ErrConnectionLost means that the connection ended while a command ran.
var ErrConnectionLost = errors.New("the SSH connection was lost")

// Command is a program to run as root. Args are logged, so secrets belong in Stdin.
type Command struct {
	Args  []string
	Stdin io.Reader
	// Stdout, when set, receives the standard output, which then reaches no log or error.
	Stdout io.Writer
	// Unlimited lifts the time limit, for a command that lasts as long as its input.
	Unlimited bool
}

// CommandError is a command that did not succeed.
type CommandError struct {
	Command string
	// Status is the exit status, or -1 if the command did not exit.
	Status int
	Output string
	cause  error
}

func (e *CommandError) Error() string {
	message := fmt.Sprintf("`%s`: %v", e.Command, e.cause)
	if e.Output == "" {
		return message
	}
	lines := strings.Split(e.Output, "\n")
	return message + "\n" + strings.Join(lines[max(0, len(lines)-errorLines):], "\n")
}

func (e *CommandError) Unwrap() error { return e.cause }

// ExitStatus gives the status with which a command failed, or -1.
func ExitStatus(err error) int {
	if failure, ok := errors.AsType[*CommandError](err); ok {
		return failure.Status
	}
	return -1
}

// Cause is why a command failed, without the command.
func Cause(err error) error {
	if failure, ok := errors.AsType[*CommandError](err); ok {
		return failure.cause
	}
	return err
}

// Script runs a fixed shell script. Whatever varies goes in args, which it sees as $1 and on.
func Script(script string, args ...string) []string {
	return append([]string{"sh", "-c", script, "sh"}, args...)
}

// Output runs a command and returns its standard output, which is not logged.
func (c *Client) Output(ctx context.Context, args ...string) ([]byte, error) {
	var stdout bytes.Buffer
	if err := c.Run(ctx, Command{Args: args, Stdout: &stdout}); err != nil {
		return nil, err
	}
	return stdout.Bytes(), nil
}

// Run runs a command to its end. When ctx ends first, or Stdin or Stdout fails, the command and
// its children are sent SIGTERM.
func (c *Client) Run(ctx context.Context, cmd Command) error {
	shown := redact.Text(quote(cmd.Args))
	if strings.Contains(scriptLine(cmd.Args), "\x00") {
		return fmt.Errorf("%q: an argument cannot hold a NUL byte", shown)
	}
	var output tail
	start := time.Now()
	err := c.execute(ctx, cmd, &output)
	entry := c.log.WithFields(logrus.Fields{"took": time.Since(start).Round(time.Millisecond), "output": output.String()})
	if err == nil {
		entry.Debug(shown)
		return nil
	}
	entry.WithError(err).Debug(shown)
	failure := &CommandError{Command: shown, Status: -1, Output: output.String(), cause: err}
	if exit, ok := errors.AsType[exited](err); ok {
		failure.Status = exit.ExitStatus()
		failure.cause = fmt.Errorf("exit status %d", failure.Status)
	}
	return failure
}
