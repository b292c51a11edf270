//go:build linux

// Package mirror serves the container images that a master holds, as a read-only OCI registry.
package mirror

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/apiconn"
	"github.com/slipway-k8s/slipway/internal/agent/config"
)

// Server is the mirror of a machine whose file system starts at Root.
type Server struct {
	Root        string
	Address     netip.AddrPort
	Credentials config.Credentials

	stopped chan error
}

// Sync starts to serve, until ctx ends, unless it does so already.
func (s *Server) Sync(ctx context.Context) error {
	if s.stopped != nil {
		select {
		case err := <-s.stopped:
			s.stopped = nil
			return err
		default:
			return nil
		}
	}
	own, err := apiconn.TLSConfig(s.Credentials)
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", s.Address.String(), &tls.Config{
		Certificates: own.Certificates, ClientCAs: own.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13,
	})
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:           registry{s.Root}.handler(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		// Anyone on the network could fill the journal with failed handshakes.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	stopped := make(chan error, 1)
	s.stopped = stopped
	context.AfterFunc(ctx, func() { server.Close() })
	go func() { stopped <- server.Serve(listener) }()
	return nil
}
