//go:build linux

package daemon

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/config"
)

const apiPort = 6443

// pki is one self-signed certificate that is the authority, the server and the client.
type pki struct {
	credentials config.Credentials
	tls         *tls.Config
}

func newPKI(t *testing.T) pki {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{DNSNames: []string{config.APIHost}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	must(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(pair.Leaf)
	return pki{
		credentials: config.Credentials{CAFile: certFile, CertFile: certFile, KeyFile: keyFile},
		tls: &tls.Config{
			Certificates: []tls.Certificate{pair}, ServerName: config.APIHost,
			RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
		},
	}
}

// master stands in for an API server: it answers /readyz, tells its address, and serves Nodes.
type master struct {
	*machine
	addr   netip.Addr
	server *http.Server
	status atomic.Int32
	delay  atomic.Int64
	probes atomic.Int32
}

func newMaster(m *machine, addr netip.Addr, keys pki, nodes http.Handler) *master {
	s := &master{machine: m, addr: addr}
	s.status.Store(http.StatusOK)
	mux := http.NewServeMux()
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(time.Duration(s.delay.Load())):
		case <-r.Context().Done():
		}
		w.WriteHeader(int(s.status.Load()))
		s.probes.Add(1)
	})
	mux.HandleFunc("/address", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, addr) })
	mux.Handle("/api/v1/nodes", nodes)
	s.server = &http.Server{Handler: mux, ErrorLog: log.New(io.Discard, "", 0)}
	listener := tls.NewListener(m.listen("tcp", netip.AddrPortFrom(addr, apiPort).String()), keys.tls)
	go func() { _ = s.server.Serve(listener) }()
	m.t.Cleanup(func() { s.server.Close() })
	return s
}

func (s *master) awaitProbes(count int32) {
	s.t.Helper()
	target := s.probes.Load() + count
	eventually(s.t, "the master was probed", func() error {
		if missing := target - s.probes.Load(); missing > 0 {
			return fmt.Errorf("%d probes to go", missing)
		}
		return nil
	})
}

// askAddress returns the address of the master at the other end of conn.
func askAddress(conn net.Conn) (netip.Addr, error) {
	if err := conn.SetDeadline(time.Now().Add(10 * time.Second)); err != nil {
		return netip.Addr{}, err
	}
	if _, err := io.WriteString(conn, "GET /address HTTP/1.1\r\nHost: api\r\n\r\n"); err != nil {
		return netip.Addr{}, err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return netip.Addr{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return netip.Addr{}, err
	}
	return netip.ParseAddr(string(body))
}
