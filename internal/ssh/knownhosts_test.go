package ssh

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

func countLines(t *testing.T, path string) int {
	text, err := os.ReadFile(path)
	must(t, err)
	return strings.Count(string(text), "\n")
}

func hostKeyIsTrustedOnce(t *testing.T, s site) {
	path := filepath.Join(t.TempDir(), "known_hosts")
	nextRun := func() *Dialer {
		dialer := s.dialer(t)
		dialer.KnownHosts = openKnownHosts(t, path)
		return dialer
	}
	first := nextRun()
	for _, dialer := range []*Dialer{first, first, nextRun()} {
		s.root.connect(t, dialer)
		s.alice.connect(t, dialer)
	}
	equal(t, "lines", countLines(t, path), 2)

	// The host loses the type of key that is on record, and then gains a new one of that type.
	s.Sh(s.alice.ip, "rm /etc/ssh/ssh_host_ed25519_key*")
	for _, dialer := range []*Dialer{first, nextRun()} {
		_, err := s.alice.dial(t, dialer)
		isError(t, err, ErrHostKey)
		mentions(t, err, "SHA256:", path)
	}
	accepting := nextRun()
	accepting.KnownHosts.AcceptNewKey(s.alice.endpoint())
	s.alice.connect(t, accepting)
	s.Sh(s.alice.ip, "ssh-keygen -q -N '' -t ed25519 -f /etc/ssh/ssh_host_ed25519_key")
	s.alice.connect(t, accepting)
	s.alice.connect(t, nextRun())
	equal(t, "lines", countLines(t, path), 2)
}

func TestEachEndpointKeepsOneKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "home", "known_hosts")
	endpoints := []string{"10.0.0.1:22", "10.0.0.11:22", "10.0.0.1:2222", "[fd00::1]:22", "[fd00::1]:2222"}
	for i, endpoint := range endpoints {
		_, old := newKey(t, "")
		_, changed := newKey(t, "")
		must(t, openKnownHosts(t, path).check(endpoint, old))

		known := openKnownHosts(t, path)
		isError(t, known.check(endpoint, changed), ErrHostKey)
		known.AcceptNewKey(endpoint)
		must(t, known.check(endpoint, changed))
		isError(t, known.check(endpoint, old), ErrHostKey)

		isError(t, openKnownHosts(t, path).check(endpoint, old), ErrHostKey)
		must(t, openKnownHosts(t, path).check(endpoint, changed))
		equal(t, "lines", countLines(t, path), i+1)
	}
}

func TestRunsAtTheSameTimeKeepEachOthersKeys(t *testing.T) {
	path := filepath.Join(t.TempDir(), "known_hosts")
	_, key := newKey(t, "")
	late := openKnownHosts(t, path)
	var group errgroup.Group
	for i := range 20 {
		known := openKnownHosts(t, path)
		group.Go(func() error { return known.check(fmt.Sprintf("10.0.0.%d:22", i), key) })
	}
	must(t, group.Wait())

	_, changed := newKey(t, "")
	isError(t, late.check("10.0.0.1:22", changed), ErrHostKey)
	must(t, late.check("10.0.0.1:22", key))
	equal(t, "lines", countLines(t, path), 20)
}
