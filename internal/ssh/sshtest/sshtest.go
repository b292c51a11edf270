// Package sshtest gives tests connections to lab hosts.
package sshtest

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/slipway-k8s/slipway/internal/labtest"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Start boots a lab of masters on which root logs in with a password.
func Start(t *testing.T, name string, ips ...string) *labtest.Lab {
	t.Helper()
	return labtest.Start(t, fmt.Sprintf(`apiVersion: apps.sealos.io/v1beta1
kind: Cluster
metadata: {name: %s}
spec:
  image: ["kubernetes:v1.34.3"]
  ssh: {passwd: secret}
  hosts: [{ips: [%s], roles: [master]}]
`, name, strings.Join(ips, ", ")))
}

// Connect logs in to a host of a lab from Start, until the test ends.
func Connect(t *testing.T, lab *labtest.Lab, ip string) *ssh.Client {
	t.Helper()
	dir := t.TempDir()
	knownHosts, err := ssh.OpenKnownHosts(filepath.Join(dir, "known_hosts"))
	if err != nil {
		t.Fatal(err)
	}
	// Naming a key file keeps the developer's own keys out of the test.
	login, err := ssh.NewLogin(clusterfile.SSH{User: "root", Password: clusterfile.Secret{Inline: "secret"}, KeyFile: filepath.Join(dir, "absent")})
	if err != nil {
		t.Fatal(err)
	}
	limit := wait.Limit{Duration: time.Minute}
	dialer := ssh.Dialer{KnownHosts: knownHosts, Log: logrus.New(), ConnectLimit: limit, CommandLimit: limit, DialTCP: lab.DialContext}
	client, err := dialer.Connect(t.Context(), ip+":22", login)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}
