package ssh

import (
	"flag"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

// TestMain seeds the property tests. -rapid.seed on the command line still wins.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func printArguments(args []string) []string { return append([]string{"printf", `%s\0`}, args...) }

// anyArguments mixes what shells treat specially with any bytes but NUL.
var anyArguments = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
	piece := rapid.OneOf(
		rapid.SampledFrom([]string{"'", `"`, `\`, "\n", "\r", " ", "\t", "$", "$N", "$(echo x)", "`", "*", "~", "#", "!", ";", "{a,b}", "=", "\x01", "\x7f", "\xc3", "\xf0\x9f", "é"}),
		rapid.Map(rapid.SliceOfN(rapid.ByteMin(1), 1, 4), func(bytes []byte) string { return string(bytes) }))
	return strings.Join(rapid.SliceOfN(piece, 0, 8).Draw(t, "pieces"), "")
}), 1, 12)

func TestAnyArgumentsAndInputPassThroughTheShell(t *testing.T) {
	// /bin/sh is dash on some hosts and bash on others.
	for _, shell := range []string{"sh", "bash"} {
		t.Run(shell, func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				args := anyArguments.Draw(t, "args")
				input := string(rapid.SliceOf(rapid.Byte()).Draw(t, "input"))
				cmd := exec.Command("sh", "-c", shell+strings.TrimPrefix(launcher, "sh"))
				cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8")
				cmd.Stdin = strings.NewReader(scriptLine(Script(`"$@"; cat`, printArguments(args)...)) + input)
				var output strings.Builder
				cmd.Stdout = newAfterMarker(&output)
				if err := cmd.Run(); err != nil || output.String() != strings.Join(args, "\x00")+"\x00"+input {
					t.Fatalf("got %q, %v", output.String(), err)
				}
			})
		})
	}
}

func TestAQuotedCommandCanBePasted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		args := anyArguments.Draw(t, "args")
		output, err := exec.Command("sh", "-c", quote(printArguments(args))).Output()
		if err != nil || string(output) != strings.Join(args, "\x00")+"\x00" {
			t.Fatalf("got %q, %v", output, err)
		}
	})
}

func TestLoginChatterIsDroppedHoweverItIsSplit(t *testing.T) {
	var output strings.Builder
	stdout := newAfterMarker(&output)
	_, err := io.Copy(stdout, iotest.OneByteReader(strings.NewReader("Welcome\n--slip"+startMarker+"42\nresult\n")))
	must(t, err)
	equal(t, "output", output.String(), "result\n")
	equal(t, "process group", <-stdout.group, "42")
}
