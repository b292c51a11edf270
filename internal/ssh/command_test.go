package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
)

func argumentsArriveIntact(t *testing.T, s site) {
	args := []string{"", " ", "it's", `"$HOME" $(id) \`, "`id`", "a\nb\n\n", "\n", "\xff\xf0", "\x01\x7f", "*", "~", "-n", "$N", "é", startMarker, strings.Repeat("long ", 10000)}
	s.forEachAccount(t, func(t *testing.T, s site, a account) {
		client := a.connect(t, s.dialer(t))
		output, err := client.Output(t.Context(), printArguments(args)...)
		must(t, err)
		equal(t, "arguments", string(output), strings.Join(args, "\x00")+"\x00")
		_, err = client.Output(t.Context(), "echo", "a\x00b")
		mentions(t, err, "NUL")
	})
}

// sshd admits ten sessions on a connection.
func commandsShareOneConnection(t *testing.T, s site) {
	dialer, dials := s.dialer(t), 0
	dialer.DialTCP = func(ctx context.Context, network, address string) (net.Conn, error) {
		dials++
		return s.DialContext(ctx, network, address)
	}
	client := s.root.connect(t, dialer)
	var group errgroup.Group
	for i := range 40 {
		group.Go(func() error {
			// None ends before three have begun, so they cannot have run one by one.
			output, err := client.Output(t.Context(), Script(`mkdir -p /run/many/$1; until [ $(ls /run/many | wc -l) -ge 3 ]; do :; done; printf $1`, strconv.Itoa(i))...)
			if err == nil && string(output) != strconv.Itoa(i) {
				err = fmt.Errorf("command %d printed %q", i, output)
			}
			return err
		})
	}
	must(t, group.Wait())
	equal(t, "connections", dials, 1)
}

func errorHasCommandAndOutput(t *testing.T, s site) {
	client := s.root.connect(t, s.dialer(t))
	err := client.Run(t.Context(), Command{Args: Script(`seq 100000; exit $1`, "7")})
	mentions(t, err, "`sh -c 'seq 100000; exit $1' sh 7`: exit status 7\n99986\n", "\n100000")
	equal(t, "status", ExitStatus(err), 7)

	_, err = client.Output(t.Context(), "ls", "/no such file")
	mentions(t, err, "ls '/no such file'", "No such file or directory")
	_, err = client.Output(t.Context(), "no-such-program")
	equal(t, "status of a missing program", ExitStatus(err), 127)
	must(t, client.Run(t.Context(), Command{Args: []string{"true"}, Stdin: zeros{}}))
}

func deadlineNamesItsFlag(t *testing.T, s site) {
	dialer := s.dialer(t)
	dialer.CommandLimit.Duration = 200 * time.Millisecond
	client := s.root.connect(t, dialer)
	err := client.Run(t.Context(), Command{Args: []string{"sleep", "601"}})
	mentions(t, err, "sleep 601", "200ms", "--command-timeout")
	equal(t, "status", ExitStatus(err), -1)
	must(t, client.Run(t.Context(), Command{Args: []string{"sleep", "0.4"}, Unlimited: true}))
	s.await(t, s.root.ip, "! pgrep -fx 'sleep 601'")
}

func cancellingEndsTheCommand(t *testing.T, s site) {
	s.forEachAccount(t, func(t *testing.T, s site, a account) {
		client := a.connect(t, s.dialer(t))
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		result := inBackground(t, func() error { return client.Run(ctx, Command{Args: Script("sleep 602; true")}) })
		s.await(t, a.ip, "pgrep -fx 'sleep 602'")
		interrupted := errors.New("interrupted")
		cancel(interrupted)
		isError(t, result(), interrupted)
		isError(t, client.Run(ctx, Command{Args: []string{"touch", "/run/too-late"}}), interrupted)
		// An interrupted run closes its connections as soon as its steps return.
		client.Close()
		s.await(t, a.ip, "! pgrep -fx 'sleep 602' && ! test -e /run/too-late")
	})
}

func brokenStreamFailsTheCommand(t *testing.T, s site) {
	client, broken := s.root.connect(t, s.dialer(t)), errors.New("broken")
	input := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))
	isError(t, client.Run(t.Context(), Command{Args: Script("cat && touch /run/took-half"), Stdin: input}), broken)
	s.Sh(s.root.ip, "test ! -e /run/took-half")

	reader, output := io.Pipe()
	reader.CloseWithError(broken)
	isError(t, inBackground(t, func() error {
		return client.Run(t.Context(), Command{Args: []string{"cat", "/dev/zero"}, Stdout: output, Unlimited: true})
	})(), broken)
	s.await(t, s.root.ip, "! pgrep -fx 'cat /dev/zero'")
}

func secretsStayHidden(t *testing.T, s site) {
	const token = "abcdef.0123456789abcdef"
	key, _ := newKey(t, "")
	var log strings.Builder
	logger := logrus.New()
	logger.SetOutput(&log)
	logger.SetLevel(logrus.DebugLevel)
	logger.SetFormatter(&logrus.TextFormatter{DisableQuote: true})
	dialer := s.dialer(t)
	dialer.Log = logger
	client := s.alice.connect(t, dialer)

	echoed := client.Run(t.Context(), Command{Args: Script("cat; exit 1"), Stdin: strings.NewReader("visible " + token + "\n" + key)})
	mentions(t, echoed, "visible [secret]")
	must(t, client.Upload(t.Context(), "/run/private", 0o600, strings.NewReader("file-content")))
	_, captured := client.Output(t.Context(), Script("cat /run/private; exit 1")...)
	var processes strings.Builder
	must(t, client.Run(t.Context(), Command{
		Args: Script("cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ 2>/dev/null; journalctl"), Stdin: strings.NewReader(token), Stdout: &processes,
	}))
	equal(t, "the list shows sudo", strings.Contains(processes.String(), "sudo\x00-k\x00-S"), true)
	inArguments := client.Run(t.Context(), Command{Args: []string{"false", "--token", token}})
	equal(t, "the log shows commands", strings.Contains(log.String(), "cat /run/private"), true)

	for place, text := range map[string]string{"log": log.String(), "errors": fmt.Sprint(echoed, captured, inArguments), "host": processes.String()} {
		for _, secret := range []string{strings.TrimSpace(alicePassword), token, strings.Split(key, "\n")[2], "file-content"} {
			if strings.Contains(text, secret) {
				t.Errorf("%q is in the %s", secret, place)
			}
		}
	}
}
