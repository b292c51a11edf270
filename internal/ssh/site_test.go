package ssh

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	gossh "golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/labtest"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const (
	alicePassword = `it's "a" $HOME \n` + " `id` pw "
	patience      = 30 * time.Second
	// promptly is far below the time for which the tests' commands would otherwise run.
	promptly = 10 * time.Second
)

// account is a way to log in to a lab host.
type account struct {
	ip       string
	settings clusterfile.SSH
}

func (a account) endpoint() string { return fmt.Sprintf("%s:%d", a.ip, a.settings.Port) }

// site is the lab that the tests on real sshd share.
type site struct {
	*labtest.Lab
	// alice needs her password for sudo. operator has a key with a passphrase, and sudo asks nothing.
	root, alice, operator account
}

func TestOnRealSSHD(t *testing.T) {
	shared := startSite(t)
	run := func(name string, test func(*testing.T, site)) {
		t.Run(name, func(t *testing.T) {
			s := shared
			s.Lab = shared.For(t)
			test(t, s)
		})
	}
	run("every login becomes root and keeps its input apart", everyLoginBecomesRoot)
	run("failures to connect are told apart", failuresAreToldApart)
	run("a wrong sudo password costs one attempt", wrongSudoPasswordCostsOneAttempt)
	run("a password that sudo no longer asks for is not run", unaskedPasswordIsNotRun)
	run("a login that runs no commands is quoted", refusingLoginIsQuoted)
	run("a host key is trusted once and refused when changed", hostKeyIsTrustedOnce)
	run("arguments arrive intact", argumentsArriveIntact)
	run("many commands share one connection", commandsShareOneConnection)
	run("an error has the command and the end of its output", errorHasCommandAndOutput)
	run("a deadline names its flag", deadlineNamesItsFlag)
	run("cancelling ends the command and its children", cancellingEndsTheCommand)
	run("input or output that fails fails the command", brokenStreamFailsTheCommand)
	run("secrets reach no log, error or process list", secretsStayHidden)
	run("an upload arrives whole with its mode", uploadArrivesWhole)
	run("an upload that fails leaves the old file", failedUploadLeavesOldFile)
	run("a closed connection is reported as lost", closedConnectionIsLost)
	// Last, because it leaves a host off.
	run("keep-alives hold an idle connection and notice a power cut", keepAlivesNoticePowerCut)
}

func startSite(t *testing.T) site {
	t.Setenv("HOME", t.TempDir())
	private, _ := newKey(t, "open sesame")
	keyFile := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(keyFile, []byte(private), 0o600))
	lab := labtest.Start(t, fmt.Sprintf(`apiVersion: apps.sealos.io/v1beta1
kind: Cluster
metadata: {name: test-ssh}
spec:
  image: ["kubernetes:v1.34.3"]
  hosts:
  - {ips: [10.77.0.11], roles: [master], ssh: {passwd: secret}}
  - {ips: [10.77.0.12], roles: [node], ssh: {user: alice, passwd: %q, port: 2222}}
  - {ips: [10.77.0.13], roles: [node], ssh: {user: operator, pk: %q, pkPasswd: open sesame}}
`, alicePassword, keyFile))
	cluster, err := clusterfile.Load(lab.Clusterfile)
	must(t, err)
	of := func(i int) account { return account{cluster.Hosts[i].IP.String(), cluster.Hosts[i].SSH} }
	return site{lab, of(0), of(1), of(2)}
}

func (s site) forEachAccount(t *testing.T, test func(*testing.T, site, account)) {
	for _, a := range []account{s.root, s.alice, s.operator} {
		t.Run(a.settings.User, func(t *testing.T) {
			sub := s
			sub.Lab = s.For(t)
			test(t, sub, a)
		})
	}
}

func (s site) dialer(t *testing.T) *Dialer {
	return &Dialer{
		KnownHosts:   openKnownHosts(t, filepath.Join(t.TempDir(), "known_hosts")),
		Log:          logrus.New(),
		ConnectLimit: wait.Limit{Duration: patience, Flag: "--connect-timeout"},
		CommandLimit: wait.Limit{Duration: patience, Flag: "--command-timeout"},
		DialTCP:      s.DialContext,
	}
}

func (a account) dial(t *testing.T, dialer *Dialer) (*Client, error) {
	t.Helper()
	login, err := NewLogin(a.settings)
	must(t, err)
	client, err := dialer.Connect(t.Context(), a.endpoint(), login)
	if err == nil {
		t.Cleanup(client.Close)
	}
	return client, err
}

func (a account) connect(t *testing.T, dialer *Dialer) *Client {
	t.Helper()
	client, err := a.dial(t, dialer)
	must(t, err)
	return client
}

// withKey creates the user if needed, and lets it log in with a new inline key and no password.
func (s site) withKey(t *testing.T, on account, user, options string) account {
	private, public := newKey(t, "")
	s.OnHost(on.ip, "sh", "-ec", `id "$1" || useradd -m -p '*' "$1"
		cd "$(getent passwd "$1" | cut -d: -f6)"; mkdir -p .ssh; printf '%s %s' "$2" "$3" >>.ssh/authorized_keys`,
		"sh", user, options, string(gossh.MarshalAuthorizedKey(public))).Must()
	return account{on.ip, clusterfile.SSH{User: user, Port: on.settings.Port, KeyData: private}}
}

// await polls a shell condition on a host.
func (s site) await(t *testing.T, ip, condition string) {
	t.Helper()
	must(t, wait.Limit{Duration: promptly}.For(t.Context(), condition, func(context.Context) error {
		if result := s.OnHost(ip, "sh", "-c", condition); result.Code != 0 {
			return errors.New(result.String())
		}
		return nil
	}))
}

func newKey(t *testing.T, passphrase string) (string, gossh.PublicKey) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	block, err := gossh.MarshalPrivateKey(private, "")
	if passphrase != "" {
		block, err = gossh.MarshalPrivateKeyWithPassphrase(private, "", []byte(passphrase))
	}
	must(t, err)
	key, err := gossh.NewPublicKey(public)
	must(t, err)
	return string(pem.EncodeToMemory(block)), key
}

func openKnownHosts(t *testing.T, path string) *KnownHosts {
	t.Helper()
	known, err := OpenKnownHosts(path)
	must(t, err)
	return known
}

// inBackground returns a function that waits for do, and fails the test if that is not prompt.
func inBackground(t *testing.T, do func() error) (result func() error) {
	done := make(chan error, 1)
	go func() { done <- do() }()
	return func() error {
		t.Helper()
		select {
		case err := <-done:
			return err
		case <-time.After(promptly):
			t.Fatalf("no result after %s", promptly)
			return nil
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func isError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func mentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %v does not mention %q", err, part)
		}
	}
}
