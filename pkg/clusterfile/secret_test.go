package clusterfile_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func TestPasswordsArriveAsTyped(t *testing.T) {
	for _, typed := range []string{"0123", "1e3", "yes", "True", "0x1F", "1_000", "1.50", "2024-01-02", "12:30", "a#b", "<<", `" a "`, `"null"`, `"!a"`} {
		got := parse(t, minimal+"  ssh:\n    passwd: "+typed+"\n").Hosts[0].SSH.Password.Inline
		if want := strings.Trim(typed, `"`); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMistypedSecretsAreReportedWithoutBeingQuoted(t *testing.T) {
	for _, rest := range []string{
		"ssh:\n    passwd: *hunter2", "ssh:\n    passwd: !hunter2", "ssh:\n    passwd: !!hunter2", "ssh:\n    passwd: &hunter2",
		"ssh:\n    passwd: [hunter2]", "ssh:\n    passwd: {hunter2}", "ssh:\n    passwd: @hunter2", "ssh:\n    passwd:hunter2",
		"ssh: {passwd:hunter2}", "ssh: {passwd: a,hunter2}", "ssh: {pasword: hunter2}", "ssh: {passwdEnv: hunter2!}",
		"ssh: {passwd: hunter2, PASSWD: hunter2}", "ssh: {port: hunter2}", `ssh: {pk: "-----BEGIN\nhunter2"}`,
		"env: [hunter2]", "env: [TOKEN: hunter2]",
	} {
		cluster, err := clusterfile.Parse("f", []byte(minimal+"  "+rest+"\n"))
		said := fmt.Sprint(err)
		if err == nil {
			said = strings.Join(cluster.Warnings, "\n")
		}
		if line := fmt.Sprintf("f:%d: ", 7+strings.Count(rest, "\n")); !strings.HasPrefix(said, line) || strings.Contains(said, "hunter") {
			t.Errorf("%q gave %q", rest, said)
		}
	}
}

const withSecrets = minimal + `  - {ips: [10.0.0.2], roles: [node], ssh: {passwd: hunter2, pkPasswdEnv: PHRASE}}
  ssh: {passwdFile: /password, pkData: hunter2, pkPasswd: hunter2}
`

func TestSecretsAreNeverPrinted(t *testing.T) {
	c := parse(t, withSecrets)
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		got := fmt.Sprintf(strings.Repeat(verb, 4), c, c.Hosts[1], &c.SSH, c.SSH.KeyPassphrase)
		if strings.Contains(got, "hunter2") || !strings.Contains(got, "/password") {
			t.Errorf("%s gave %s", verb, got)
		}
	}
}

func TestWithoutSecretsKeepsReferencesAndLeavesTheOriginalAlone(t *testing.T) {
	original := parse(t, withSecrets)
	public := original.WithoutSecrets()
	written, err := public.Marshal()
	if got := string(written); err != nil || strings.Contains(got, "hunter2") || !strings.Contains(got, "/password") || !strings.Contains(got, "PHRASE") {
		t.Errorf("got %s, %v", got, err)
	}
	if original.SSH.KeyData != "hunter2" || original.Hosts[1].SSH.Password.Inline != "hunter2" {
		t.Error("the original lost its secrets")
	}
	// The second host must not come back with the others' password file.
	checkRoundTrip(t, public)
}

func TestSecretsResolveFromEachSource(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("SLIPWAY_TEST_SECRET", " d\n")
	for name, content := range map[string]string{"lf": " a \n\n", "crlf": "b\r\n", "bare": "c\r"} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for secret, want := range map[clusterfile.Secret]string{
		{}: "", {Inline: " e "}: " e ", {Variable: "SLIPWAY_TEST_SECRET"}: " d\n",
		{File: filepath.Join(home, "lf")}: " a \n", {File: "~/crlf"}: "b", {File: "~/bare"}: "c\r",
	} {
		if got, err := secret.Resolve(); got != want || err != nil {
			t.Errorf("%v gave %q, %v; want %q", secret, got, err, want)
		}
	}
	for _, secret := range []clusterfile.Secret{{File: "~/absent"}, {Variable: "SLIPWAY_TEST_ABSENT"}} {
		if _, err := secret.Resolve(); !errors.Is(err, fault.ErrBadInput) {
			t.Errorf("%v gave %v", secret, err)
		}
	}
}
