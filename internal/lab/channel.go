//go:build linux

package lab

import (
	"crypto/ed25519"
	"net"

	"golang.org/x/crypto/ssh"
)

// A command in a VM is one channel of the SSH wire protocol, which lends its multiplexing and flow
// control: from the caller to the relay over a socket, and from there to the guest over a serial port.
// Only root can open either, so nobody is authenticated. No sshd or network takes part.
const (
	// commandChannel carries a guestCommand in gob and then the standard streams. Its name is the protocol's version.
	commandChannel = "command-1"

	// The caller sends a signalMessage or a terminalSize, and the guest an exitMessage.
	signalRequest = "signal"
	resizeRequest = "resize"
	exitRequest   = "exit"

	// clockRequest, outside any channel, is the relay's first word to the guest. It holds a clockMessage.
	clockRequest = "clock"
)

// guestCommand is a command to run as root in a VM.
type guestCommand struct {
	Argv, Env []string
	// HasTerminal asks for a terminal of this Size in place of three pipes.
	HasTerminal bool
	Size        terminalSize
}

type terminalSize struct{ Columns, Rows uint32 }

type signalMessage struct{ Number uint32 }

type exitMessage struct{ Status uint32 }

type clockMessage struct{ UnixNano uint64 }

// newChannelClient checks no host key: SSH only multiplexes the VM's serial port, which is on no network.
func newChannelClient(conn net.Conn) (*ssh.Client, error) {
	client, channels, requests, err := ssh.NewClientConn(conn, "", &ssh.ClientConfig{HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(client, channels, requests), nil
}

// serveChannels runs serve for each channel that the peer asks for, until conn ends.
func serveChannels(conn net.Conn, serve func(ssh.NewChannel), serveRequests func(<-chan *ssh.Request)) error {
	defer conn.Close()
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		return err
	}
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(key)
	server, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return err
	}
	go serveRequests(requests)
	for channel := range channels {
		go serve(channel)
	}
	return server.Wait()
}
