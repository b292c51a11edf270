//go:build linux

package lab_test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/labtest"
)

// clusterfile takes its spec's ssh and hosts in YAML's flow style.
func clusterfile(name, login, hosts string) string {
	return fmt.Sprintf(`apiVersion: apps.sealos.io/v1beta1
kind: Cluster
metadata: {name: %s}
spec:
  image: ["kubernetes:v1.34.3"]
  ssh: %s
  hosts: %s
`, name, login, hosts)
}

const oneIP = "10.77.0.11"

func oneHost(name string) string {
	return clusterfile(name, "{passwd: secret}", "[{ips: ["+oneIP+"], roles: [master]}]")
}

type session struct {
	*ssh.Client
	hostKey string
}

func logIn(t *testing.T, l *labtest.Lab, address, user string, auth ssh.AuthMethod) (*session, error) {
	conn, err := l.DialContext(t.Context(), "tcp", address)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { conn.Close() })
	s := &session{}
	config := &ssh.ClientConfig{User: user, Auth: []ssh.AuthMethod{auth}, HostKeyCallback: s.noteHostKey}
	client, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if err != nil {
		return nil, err
	}
	s.Client = ssh.NewClient(client, channels, requests)
	return s, nil
}

func (s *session) noteHostKey(_ string, _ net.Addr, key ssh.PublicKey) error {
	s.hostKey = ssh.FingerprintSHA256(key)
	return nil
}

func mustLogIn(t *testing.T, l *labtest.Lab, address, user string, auth ssh.AuthMethod) *session {
	t.Helper()
	s, err := logIn(t, l, address, user, auth)
	if err != nil {
		t.Fatalf("%s@%s: %v", user, address, err)
	}
	return s
}

// output is empty if the command fails.
func (s *session) output(t *testing.T, command, stdin string) string {
	t.Helper()
	channel, err := s.NewSession()
	if err != nil {
		t.Fatal(err)
	}
	defer channel.Close()
	channel.Stdin = strings.NewReader(stdin)
	output, err := channel.Output(command)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(output))
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q is not in:\n%s", want, got)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, condition string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", condition)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
