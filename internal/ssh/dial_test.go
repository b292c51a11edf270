package ssh

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"
)

func everyLoginBecomesRoot(t *testing.T, s site) {
	check := func(t *testing.T, s site, a account) {
		const input = "first line\n\x00\xff no final newline"
		var output strings.Builder
		must(t, a.connect(t, s.dialer(t)).Run(t.Context(), Command{
			Args: Script(`echo "$(id -u) $(umask) $PWD $LC_ALL"; cat`), Stdin: strings.NewReader(input), Stdout: &output,
		}))
		equal(t, "output", output.String(), "0 0022 / C\n"+input)
	}
	s.Sh(s.alice.ip, `sed -i '1i echo Welcome; umask 077' ~alice/.bashrc`)
	s.forEachAccount(t, check)
	check(t, s, s.withKey(t, s.root, "root", ""))

	withUnusedPassword := s.operator
	withUnusedPassword.settings.Password.Inline = "unused"
	check(t, s, withUnusedPassword)
}

func failuresAreToldApart(t *testing.T, s site) {
	absent, closedPort, wrongPassword, wrongKey := s.root, s.root, s.root, s.operator
	absent.ip = "10.77.0.99"
	closedPort.settings.Port = 2200
	wrongPassword.settings.Password.Inline = "wrong"
	wrongKey.settings.KeyData, _ = newKey(t, "")

	for name, c := range map[string]struct {
		account account
		class   error
		says    string
	}{
		"nothing at the address":   {absent, ErrUnreachable, "--connect-timeout"},
		"closed port":              {closedPort, ErrNoSSH, "refused"},
		"wrong password":           {wrongPassword, ErrLogin, "as root"},
		"wrong key":                {wrongKey, ErrLogin, "as operator"},
		"no password to give sudo": {s.withKey(t, s.alice, "alice", ""), ErrNotRoot, "password is required"},
		"user without sudo":        {s.withKey(t, s.operator, "bob", ""), ErrNotRoot, "as bob"},
	} {
		t.Run(name, func(t *testing.T) {
			dialer := s.dialer(t)
			if c.account == absent {
				dialer.ConnectLimit.Duration = 300 * time.Millisecond
			}
			_, err := c.account.dial(t, dialer)
			mentions(t, err, c.says)
			for _, class := range []error{ErrUnreachable, ErrNoSSH, ErrHostKey, ErrLogin, ErrNotRoot} {
				equal(t, "is "+class.Error(), errors.Is(err, class), errors.Is(c.class, class))
			}
		})
	}
}

func wrongSudoPasswordCostsOneAttempt(t *testing.T, s site) {
	alice := s.withKey(t, s.alice, "alice", "")
	// A second line must not become a second attempt.
	alice.settings.Password.Inline = "not-hers\nnor-this"
	_, err := alice.dial(t, s.dialer(t))
	isError(t, err, ErrNotRoot)
	mentions(t, err, "1 incorrect password attempt")
	if strings.Contains(err.Error(), "not-hers") {
		t.Errorf("the password is in %v", err)
	}
}

func unaskedPasswordIsNotRun(t *testing.T, s site) {
	client := s.alice.connect(t, s.dialer(t))
	s.Sh(s.alice.ip, `echo 'alice ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/zz-later`)
	defer s.Sh(s.alice.ip, "rm /etc/sudoers.d/zz-later")
	var output strings.Builder
	must(t, client.Run(t.Context(), Command{Args: []string{"cat"}, Stdin: strings.NewReader("payload"), Stdout: &output}))
	equal(t, "output", output.String(), "payload")
}

// Cloud images turn root away like this.
func refusingLoginIsQuoted(t *testing.T, s site) {
	for _, status := range []string{"0", "142"} {
		root := s.withKey(t, s.root, "root", `command="echo Please login as the user debian; exit `+status+`"`)
		_, err := root.connect(t, s.dialer(t)).Output(t.Context(), "true")
		mentions(t, err, "Please login as the user debian")
	}
}

func closedConnectionIsLost(t *testing.T, s site) {
	client := s.root.connect(t, s.dialer(t))
	result := inBackground(t, func() error {
		return client.Run(t.Context(), Command{Args: Script("touch /run/closing; exec sleep 600")})
	})
	s.await(t, s.root.ip, "test -e /run/closing")
	client.Close()
	isError(t, result(), ErrConnectionLost)
	isError(t, client.Run(t.Context(), Command{Args: []string{"true"}}), ErrConnectionLost)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func keepAlivesNoticePowerCut(t *testing.T, s site) {
	interval, limit := keepAliveInterval, silenceLimit
	defer func() { keepAliveInterval, silenceLimit = interval, limit }()
	keepAliveInterval, silenceLimit = 100*time.Millisecond, 3*time.Second
	client, other := s.root.connect(t, s.dialer(t)), s.root.connect(t, s.dialer(t))
	must(t, client.Run(t.Context(), Command{Args: []string{"sleep", "3.5"}}))

	start := func(ctx context.Context, client *Client, mark, script string, input io.Reader) func() error {
		result := inBackground(t, func() error {
			return client.Run(ctx, Command{Args: Script(`touch "/run/$1"; `+script, mark), Stdin: input, Unlimited: true})
		})
		s.await(t, s.root.ip, "test -e /run/"+mark)
		return result
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelled := start(ctx, other, "cancelled", "sleep 600", nil)
	results := []func() error{start(t.Context(), client, "idle", "sleep 600", nil)}
	// These fill the socket, so that a write is blocked when the silence is noticed.
	for _, mark := range []string{"busy1", "busy2", "busy3"} {
		results = append(results, start(t.Context(), client, mark, "cat >/dev/null", zeros{}))
	}
	s.Stop(s.root.ip)
	cancel()
	isError(t, cancelled(), context.Canceled)
	for _, result := range results {
		isError(t, result(), ErrConnectionLost)
	}
}
