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
	gossh "golang.org/x/crypto/ssh"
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

// Run runs a command to its end. When ctx ends first, the command is sent SIGTERM.
func (c *Client) Run(ctx context.Context, cmd Command) error {
	if !cmd.Unlimited {
		var cancel context.CancelFunc
		ctx, cancel = c.commandLimit.Context(ctx)
		defer cancel()
	}
	line := scriptLine(cmd.Args)
	if strings.Contains(line, "\x00") {
		return fmt.Errorf("%q: an argument cannot hold a NUL byte", cmd.Args)
	}
	var stdin io.Reader = strings.NewReader(c.elevation.input + line)
	if cmd.Stdin != nil {
		stdin = io.MultiReader(stdin, cmd.Stdin)
	}
	var output tail
	stdout := &afterMarker{to: &output}
	if cmd.Stdout != nil {
		stdout.to = cmd.Stdout
	}

	start := time.Now()
	err := c.session(ctx, c.elevation.prefix+launcher, stdin, stdout, &output)
	if err == nil && !stdout.started {
		err = errors.New("the login shell did not run the command")
	}
	entry := c.log.WithFields(logrus.Fields{"took": time.Since(start).Round(time.Millisecond), "output": output.String()})
	if err == nil {
		entry.Debug(quote(cmd.Args))
		return nil
	}
	entry.WithError(err).Debug(quote(cmd.Args))
	failure := &CommandError{Command: quote(cmd.Args), Status: -1, Output: output.String(), cause: err}
	if exit, ok := errors.AsType[*gossh.ExitError](err); ok {
		failure.Status = exit.ExitStatus()
		failure.cause = fmt.Errorf("exit status %d", failure.Status)
	}
	return failure
}

// session returns as soon as ctx ends, even if the host has stopped answering.
func (c *Client) session(ctx context.Context, request string, stdin io.Reader, stdout, stderr io.Writer) error {
	done := make(chan error, 1)
	go func() { done <- c.blockingSession(ctx, request, stdin, stdout, stderr) }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-done:
		if _, noStatus := errors.AsType[*gossh.ExitMissingError](err); noStatus || errors.Is(err, io.EOF) {
			return causeOr(ctx, ErrConnectionLost)
		}
		return err
	}
}

func (c *Client) blockingSession(ctx context.Context, request string, stdin io.Reader, stdout, stderr io.Writer) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	session, err := c.conn.NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	session.Stdout, session.Stderr = stdout, stderr
	input, err := session.StdinPipe()
	if err != nil {
		return err
	}
	if err := session.Start(request); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() {
		_ = session.Signal(gossh.SIGTERM)
		session.Close()
	})
	defer stop()
	// A command may exit without reading all its input, so only its own status counts.
	go func() {
		_, _ = io.Copy(input, stdin)
		input.Close()
	}()
	return session.Wait()
}
