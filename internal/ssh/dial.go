// Package ssh runs commands as root on a host, over one connection.
package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	gossh "golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/wait"
)

// The ways in which connecting fails. Only ErrUnreachable allows that the host is powered off.
var (
	ErrUnreachable = errors.New("no answer")
	ErrNoSSH       = errors.New("no SSH service")
	ErrHostKey     = errors.New("host key changed")
	ErrLogin       = errors.New("login failed")
	ErrNotRoot     = errors.New("cannot become root")
)

// Dialer opens connections.
type Dialer struct {
	KnownHosts   *KnownHosts
	Log          logrus.FieldLogger
	ConnectLimit wait.Limit
	CommandLimit wait.Limit
	// DialTCP defaults to this machine's network.
	DialTCP func(ctx context.Context, network, address string) (net.Conn, error)
}

// Client is a connection to one host. Its methods may be called concurrently.
type Client struct {
	conn         transport
	log          logrus.FieldLogger
	commandLimit wait.Limit
	elevation    elevation
	running      chan struct{}
}

// Connect logs in at "ip:port" and finds the way to root.
func (d *Dialer) Connect(ctx context.Context, endpoint string, login *Login) (*Client, error) {
	conn, err := d.handshake(ctx, endpoint, login)
	if err != nil {
		return nil, err
	}
	go keepAlive(conn, keepAliveInterval)
	client := d.client(overSSH{conn}, endpoint)
	if err := client.elevate(ctx, login); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

func (d *Dialer) client(conn transport, host string) *Client {
	return &Client{conn: conn, log: d.Log.WithField("host", host), commandLimit: d.CommandLimit, running: make(chan struct{}, commandsAtOnce)}
}

func (d *Dialer) handshake(ctx context.Context, endpoint string, login *Login) (*gossh.Client, error) {
	dial := d.DialTCP
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	ctx, cancel := d.ConnectLimit.Context(ctx)
	defer cancel()
	tcp, err := dial(ctx, "tcp", endpoint)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, fmt.Errorf("%w: %w", ErrNoSSH, err)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, causeOr(ctx, err))
	}
	stop := context.AfterFunc(ctx, func() { tcp.Close() })
	defer stop()

	keyAccepted := false
	conn, channels, requests, err := gossh.NewClientConn(watchedConn{tcp, silenceLimit}, endpoint, &gossh.ClientConfig{
		User:              login.user,
		Auth:              login.methods(),
		HostKeyAlgorithms: d.KnownHosts.algorithms(endpoint),
		HostKeyCallback: func(_ string, _ net.Addr, key gossh.PublicKey) error {
			err := d.KnownHosts.check(endpoint, key)
			keyAccepted = err == nil
			return err
		},
	})
	switch {
	case err == nil:
		return gossh.NewClient(conn, channels, requests), nil
	case errors.Is(err, ErrHostKey), errors.Is(err, errKeyNotStored):
		return nil, errors.Unwrap(err)
	case keyAccepted:
		return nil, fmt.Errorf("%w as %s: %w", ErrLogin, login.user, causeOr(ctx, err))
	default:
		return nil, fmt.Errorf("%w: %w", ErrNoSSH, causeOr(ctx, err))
	}
}

// causeOr prefers the reason that ctx ended to the I/O error that followed from it.
func causeOr(ctx context.Context, err error) error {
	// A socket that was given ctx's deadline can time out just before ctx does.
	if deadline, set := ctx.Deadline(); set && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// DialContext opens a TCP connection from the host.
func (c *Client) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return c.conn.DialContext(ctx, network, address)
}

// Close ends the connection and everything on it.
func (c *Client) Close() { _ = c.conn.Close() }
