package ssh

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"
)

const (
	// commandsAtOnce is half of the sessions that sshd admits by default, since ending a command takes another.
	commandsAtOnce = 5
	// terminateLimit is how long a host that may be off can delay a cancelled command's return.
	terminateLimit = 3 * time.Second
)

// terminateGroup does what SSH's signal request cannot: OpenSSH ignores that for root, and sends it
// to sudo as the user. A group led by a child of init is an SSH server that gave the command none of its own.
const terminateGroup = `[ "$1" -gt 1 ] && ! grep -q '^PPid:[[:space:]]*1$' "/proc/$1/status" && kill -s TERM -- "-$1"`

func (c *Client) execute(ctx context.Context, cmd Command, output *tail) error {
	select {
	case c.running <- struct{}{}:
		defer func() { <-c.running }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if !cmd.Unlimited {
		var cancel context.CancelFunc
		ctx, cancel = c.commandLimit.Context(ctx)
		defer cancel()
	}
	// The session outlasts ctx: closing it first would look to the command like the end of its input.
	open, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()

	stdin, stdout := c.input(cmd.Args), newAfterMarker(output)
	if cmd.Stdin != nil {
		stdin = io.MultiReader(stdin, failingInput{cmd.Stdin, fail, open.Done()})
	}
	if cmd.Stdout != nil {
		stdout.to = failingOutput{cmd.Stdout, fail}
	}
	ended := make(chan error, 1)
	go func() { ended <- c.session(open, c.elevation.prefix+launcher, stdin, stdout, output) }()
	select {
	case <-ctx.Done():
		c.terminate(open, stdout.group, ended)
		return context.Cause(ctx)
	case err := <-ended:
		if stdout.started {
			return err
		}
		_, _ = output.Write(stdout.before)
		if err == nil {
			err = errors.New("the login shell did not run the command")
		}
		return err
	}
}

func (c *Client) input(args []string) io.Reader {
	return strings.NewReader(c.elevation.input + scriptLine(args))
}

func (c *Client) terminate(ctx context.Context, started <-chan string, ended <-chan error) {
	ctx, cancel := context.WithTimeout(ctx, terminateLimit)
	defer cancel()
	select {
	case <-ctx.Done():
	case <-ended:
	case group := <-started:
		err := c.session(ctx, c.elevation.prefix+launcher, c.input(Script(terminateGroup, group)), io.Discard, io.Discard)
		c.log.WithError(err).Debugf("ending process group %s", group)
	}
}

// failingInput cancels the command when reading fails, and holds back the end of its input meanwhile.
type failingInput struct {
	from   io.Reader
	fail   context.CancelCauseFunc
	hungUp <-chan struct{}
}

func (f failingInput) Read(p []byte) (int, error) {
	n, err := f.from.Read(p)
	if err != nil && err != io.EOF {
		f.fail(err)
		<-f.hungUp
	}
	return n, err
}

// failingOutput cancels the command when writing fails, as it would otherwise wait for ever.
type failingOutput struct {
	to   io.Writer
	fail context.CancelCauseFunc
}

func (f failingOutput) Write(p []byte) (int, error) {
	n, err := f.to.Write(p)
	if err != nil {
		f.fail(err)
	}
	return n, err
}
