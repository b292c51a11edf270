//go:build linux

package lab

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// NewKey returns a private key file's text, and the key.
func NewKey(t *testing.T, passphrase string) (string, ssh.Signer) {
	t.Helper()
	_, private, _ := ed25519.GenerateKey(nil)
	block, err := ssh.MarshalPrivateKey(private, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte(passphrase))
	}
	if err != nil {
		t.Fatal(err)
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(block)), signer
}

func TestAccountAuthorizesTheKeyThatTheLoginNames(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	if _, err := newAccount(Login{User: "root"}); err == nil || !strings.Contains(err.Error(), "ssh-keygen") {
		t.Errorf("with no way to log in, got %v", err)
	}

	if err := os.Mkdir(filepath.Join(home, ".ssh"), 0o700); err != nil {
		t.Fatal(err)
	}
	save := func(path, passphrase string) (private, public string) {
		private, signer := NewKey(t, passphrase)
		if err := os.WriteFile(filepath.Join(home, path), []byte(private), 0o600); err != nil {
			t.Fatal(err)
		}
		return private, string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
	}
	_, usual := save(".ssh/id_ed25519", "")
	private, named := save("named", "")
	_, locked := save("locked", "open sesame")

	for name, test := range map[string]struct {
		login           Login
		keys, wantError string
	}{
		"nothing named":              {login: Login{}, keys: usual},
		"password alone":             {login: Login{Password: "p"}},
		"file in the home":           {login: Login{KeyFile: "~/named"}, keys: named},
		"file with a passphrase":     {login: Login{KeyFile: home + "/locked", KeyPassphrase: "open sesame"}, keys: locked},
		"inline":                     {login: Login{KeyData: private}, keys: named},
		"missing file, and password": {login: Login{KeyFile: "~/missing", Password: "p"}},
		"missing file alone":         {login: Login{KeyFile: "~/missing"}, wantError: "key file ~/missing"},
		"inline text that is no key": {login: Login{KeyData: "hello"}, wantError: "inline key"},
	} {
		t.Run(name, func(t *testing.T) {
			test.login.User = "root"
			got, err := newAccount(test.login)
			if (err != nil) != (test.wantError != "") || err != nil && !strings.Contains(err.Error(), test.wantError) {
				t.Fatalf("got error %v, want %q", err, test.wantError)
			}
			if got.AuthorizedKeys != test.keys {
				t.Errorf("got keys %q, want %q", got.AuthorizedKeys, test.keys)
			}
		})
	}
}
