package ssh

import (
	"context"
	"errors"
	"io"
	"net"

	gossh "golang.org/x/crypto/ssh"
)

// transport carries commands and connections to a host.
type transport interface {
	// run has a shell execute request, and stops talking to it when ctx ends.
	run(ctx context.Context, request string, stdin io.Reader, stdout, stderr io.Writer) error
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	Close() error
}

// exited is the error of a command that ended with a status.
type exited interface {
	error
	ExitStatus() int
}

type overSSH struct{ *gossh.Client }

// session returns as soon as ctx ends, even if the host has stopped answering.
func (c *Client) session(ctx context.Context, request string, stdin io.Reader, stdout, stderr io.Writer) error {
	done := make(chan error, 1)
	go func() { done <- c.conn.run(ctx, request, stdin, stdout, stderr) }()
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

func (c overSSH) run(ctx context.Context, request string, stdin io.Reader, stdout, stderr io.Writer) error {
	session, err := c.NewSession()
	if _, refused := errors.AsType[*gossh.OpenChannelError](err); refused {
		return err
	}
	if err != nil {
		return ErrConnectionLost
	}
	defer session.Close()
	stop := context.AfterFunc(ctx, func() { session.Close() })
	defer stop()
	session.Stdout, session.Stderr = stdout, stderr
	input, err := session.StdinPipe()
	if err != nil {
		return err
	}
	if err := session.Start(request); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// A command may exit without reading all its input, so only its own status counts.
	go func() {
		_, _ = io.Copy(input, stdin)
		input.Close()
	}()
	return session.Wait()
}
