//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// relaySocket, in the host's directory, is where the relay listens.
const relaySocket = "shell.sock"

// relay lets any number of callers share a VM's one serial port.
type relay struct {
	port net.Conn
	// guest is nil, or closed, while the VM boots.
	guest atomic.Pointer[ssh.Client]
}

func startRelay() (*relay, error) {
	if err := os.RemoveAll(relaySocket); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", relaySocket)
	if err != nil {
		return nil, err
	}
	r := &relay{}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				fmt.Fprintln(os.Stderr, err)
				return
			}
			go func() { _ = serveChannels(caller, r.forward, ssh.DiscardRequests) }()
		}
	}()
	return r, nil
}

// connect greets a guest that has opened its port. Failure closes the port, and the guest tries again.
func (r *relay) connect() {
	port, err := net.Dial("unix", portSocket)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return
	}
	r.port = port
	go func() {
		guest, err := newChannelClient(port)
		if err != nil {
			return
		}
		if _, _, err := guest.SendRequest(clockRequest, true, ssh.Marshal(clockMessage{uint64(time.Now().UnixNano())})); err == nil {
			r.guest.Store(guest)
		}
	}()
}

// disconnect ends every command's channel.
func (r *relay) disconnect() {
	if r.port != nil {
		r.port.Close()
	}
}

func (r *relay) forward(request ssh.NewChannel) {
	var guest ssh.Channel
	var guestRequests <-chan *ssh.Request
	err := waitUpTo(context.Background(), bootPatience, "the VM to boot", func() (opened bool, err error) {
		client := r.guest.Load()
		if client == nil {
			return false, nil
		}
		guest, guestRequests, err = client.OpenChannel(request.ChannelType(), nil)
		if _, rejected := errors.AsType[*ssh.OpenChannelError](err); rejected {
			return false, err
		}
		return err == nil, nil
	})
	if err != nil {
		_ = request.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer guest.Close()
	caller, callerRequests, err := request.Accept()
	if err != nil {
		return
	}
	defer caller.Close()

	go func() {
		_, _ = io.Copy(guest, caller)
		_ = guest.CloseWrite()
	}()
	go func() {
		forwardRequests(guest, callerRequests)
		guest.Close()
	}()
	var output sync.WaitGroup
	output.Go(func() { _, _ = io.Copy(caller, guest) })
	output.Go(func() { _, _ = io.Copy(caller.Stderr(), guest.Stderr()) })
	forwardRequests(caller, guestRequests)
	output.Wait()
}

func forwardRequests(to ssh.Channel, requests <-chan *ssh.Request) {
	for request := range requests {
		_, _ = to.SendRequest(request.Type, false, request.Payload)
	}
}
