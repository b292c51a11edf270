//go:build linux

package lab

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// killedStatus is that of a command whose VM went down under it.
const killedStatus = 128 + int(unix.SIGKILL)

// vmCommand is a command that has been started in a VM.
type vmCommand struct {
	io.Closer
	channel  ssh.Channel
	requests <-chan *ssh.Request
}

// startInVM waits for a VM that is booting.
func (h host) startInVM(ctx context.Context, command guestCommand) (*vmCommand, error) {
	// The directory's own path may be too long for a socket's.
	dir, err := os.Open(h.dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	conn, err := net.Dial("unix", fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), relaySocket))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	client, err := newChannelClient(conn)
	if err != nil {
		return nil, err
	}
	channel, requests, err := client.OpenChannel(commandChannel, nil)
	if err == nil {
		err = gob.NewEncoder(channel).Encode(command)
	}
	if err != nil {
		client.Close()
		return nil, errors.Join(context.Cause(ctx), fmt.Errorf("reach the VM: %w: see %s", err, h.bootLog()))
	}
	return &vmCommand{client, channel, requests}, nil
}

// wait passes on the standard streams, and returns the exit status.
func (c *vmCommand) wait(stdin io.Reader, stdout, stderr io.Writer) int {
	defer c.Close()
	go func() {
		_, _ = io.Copy(c.channel, stdin)
		_ = c.channel.CloseWrite()
	}()
	var output sync.WaitGroup
	output.Go(func() { _, _ = io.Copy(stdout, c.channel) })
	output.Go(func() { _, _ = io.Copy(stderr, c.channel.Stderr()) })
	status := killedStatus
	for request := range c.requests {
		var exit exitMessage
		if request.Type == exitRequest && ssh.Unmarshal(request.Payload, &exit) == nil {
			status = int(exit.Status)
		}
	}
	output.Wait()
	return status
}

func (h host) runInVM(ctx context.Context, argv, env []string) error {
	command, err := h.startInVM(ctx, guestCommand{Argv: argv, Env: env})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { command.Close() })()
	var stderr strings.Builder
	if status := command.wait(strings.NewReader(""), io.Discard, &stderr); status != 0 {
		return errors.Join(context.Cause(ctx), fmt.Errorf("exit status %d\n%s", status, strings.TrimSpace(stderr.String())))
	}
	return nil
}

// shellInVM gives the command a terminal if this process reads from one and writes to one.
func (h host) shellInVM(ctx context.Context, argv, env []string) (int, error) {
	hasTerminal := term.IsTerminal(unix.Stdin) && term.IsTerminal(unix.Stdout)
	command, err := h.startInVM(ctx, guestCommand{Argv: argv, Env: env, HasTerminal: hasTerminal, Size: ownTerminalSize()})
	if err != nil {
		return 0, err
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGWINCH)
	go func() {
		for received := range signals {
			if received == unix.SIGWINCH {
				_, _ = command.channel.SendRequest(resizeRequest, false, ssh.Marshal(ownTerminalSize()))
			} else {
				_, _ = command.channel.SendRequest(signalRequest, false, ssh.Marshal(signalMessage{uint32(received.(syscall.Signal))}))
			}
		}
	}()
	if hasTerminal {
		previous, err := term.MakeRaw(unix.Stdin)
		if err != nil {
			return 0, err
		}
		defer func() { _ = term.Restore(unix.Stdin, previous) }()
	}
	return command.wait(os.Stdin, os.Stdout, os.Stderr), nil
}

func ownTerminalSize() terminalSize {
	columns, rows, _ := term.GetSize(unix.Stdout)
	return terminalSize{uint32(columns), uint32(rows)}
}
