//go:build linux

package vip

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/apiconn"
	"github.com/slipway-k8s/slipway/internal/agent/config"
)

const (
	probeInterval = time.Second
	// silenceLimit is how long a master's kernel may fail to acknowledge us.
	silenceLimit = 2500 * time.Millisecond
	// answerLimit is how long its API server may take to answer.
	answerLimit = 10 * time.Second
)

type health string

const (
	ready health = "ready"
	// An unready master gets no new connections but keeps those it has: its kernel is there
	// to close them if the API server goes.
	unready health = "unready"
	// A silent master cannot close its connections, so we do.
	silent health = "silent"
)

// prober asks one master for /readyz over a connection that it keeps. It does without
// http.Transport, which would hide a timed-out connection behind a retry and double the wait.
type prober struct {
	master      netip.AddrPort
	credentials config.Credentials
	conn        net.Conn
}

// probe returns the master's health and, unless it is ready, the reason.
func (p *prober) probe(ctx context.Context) (health, error) {
	reused := p.conn != nil
	if !reused {
		if verdict, err := p.connect(ctx); err != nil {
			return verdict, err
		}
	}
	status, err := p.askReadyz(ctx)
	if err != nil {
		p.close()
	}
	switch {
	case errors.Is(err, syscall.ETIMEDOUT), errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return silent, err
	case err != nil && reused && !errors.Is(err, os.ErrDeadlineExceeded):
		return p.probe(ctx) // A server may close a connection at any time.
	case err != nil:
		return unready, err
	case status == http.StatusOK, status == http.StatusUnauthorized, status == http.StatusForbidden:
		// Being turned away says something of our credentials and nothing of the master.
		return ready, nil
	default:
		return unready, fmt.Errorf("/readyz answered %d", status)
	}
}

func (p *prober) connect(ctx context.Context) (health, error) {
	conn, err := apiconn.Dial(ctx, p.master, silenceLimit)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return unready, err
	}
	if err != nil {
		return silent, err
	}
	tlsConfig, err := apiconn.TLSConfig(p.credentials)
	if err != nil {
		conn.Close()
		return unready, err
	}
	p.conn = tls.Client(conn, tlsConfig)
	return ready, nil
}

func (p *prober) askReadyz(ctx context.Context) (int, error) {
	conn := p.conn
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := conn.SetDeadline(time.Now().Add(answerLimit)); err != nil {
		return 0, err
	}
	if _, err := fmt.Fprintf(conn, "GET /readyz HTTP/1.1\r\nHost: %s\r\nUser-Agent: slipway-agent\r\n\r\n", p.master); err != nil {
		return 0, err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, err
}

func (p *prober) close() {
	if p.conn != nil {
		p.conn.Close()
		p.conn = nil
	}
}
