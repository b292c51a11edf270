//go:build linux

// Package apiconn opens the agent's connections to an API server.
package apiconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/config"
)

// Dial connects to server. The connection fails, busy or idle, once the server's kernel has
// acknowledged nothing for patience. A server that is only slow still acknowledges.
func Dial(ctx context.Context, server netip.AddrPort, patience time.Duration) (net.Conn, error) {
	keepAlive := (patience / 3).Round(time.Second)
	dialer := net.Dialer{
		Timeout:         patience,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: keepAlive, Interval: keepAlive},
		Control: func(_, _ string, conn syscall.RawConn) error {
			var optionErr error
			err := conn.Control(func(fd uintptr) {
				optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(patience.Milliseconds()))
			})
			return errors.Join(err, optionErr)
		},
	}
	return dialer.DialContext(ctx, "tcp", server.String())
}

// TLSConfig reads the credentials. Calling it for each connection picks up renewed certificates.
func TLSConfig(credentials config.Credentials) (*tls.Config, error) {
	authority, err := os.ReadFile(credentials.CAFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("%s holds no certificate", credentials.CAFile)
	}
	client, err := tls.LoadX509KeyPair(credentials.CertFile, credentials.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("load the client certificate: %w", err)
	}
	return &tls.Config{ServerName: config.APIHost, RootCAs: roots, Certificates: []tls.Certificate{client}, MinVersion: tls.VersionTLS12}, nil
}
