package ssh

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func TestUnusableLoginsSayWhy(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	locked, _ := newKey(t, "open sesame")
	for says, settings := range map[string]clusterfile.SSH{
		"set ssh.passwd or ssh.pk": {},
		"no such file":             {KeyFile: "~/absent"},
		"SSH key ssh.pkData":       {KeyData: "not a key"},
		"has a passphrase":         {KeyData: locked},
		"password incorrect":       {KeyData: locked, KeyPassphrase: clusterfile.Secret{Inline: "wrong"}},
		"SLIPWAY_TEST_UNSET":       {Password: clusterfile.Secret{Variable: "SLIPWAY_TEST_UNSET"}},
	} {
		_, err := NewLogin(settings)
		mentions(t, err, says)
	}
}

func TestUsualKeysServeOnlyWhenNoneIsNamed(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	key, _ := newKey(t, "")
	must(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	must(t, os.WriteFile(filepath.Join(home, ".ssh/id_ed25519"), []byte("damaged"), 0o600))
	must(t, os.WriteFile(filepath.Join(home, ".ssh/id_rsa"), []byte(key), 0o600))

	login, err := NewLogin(clusterfile.SSH{})
	must(t, err)
	equal(t, "usual keys", len(login.keys), 1)
	login, err = NewLogin(clusterfile.SSH{KeyFile: "~/absent", Password: clusterfile.Secret{Inline: "secret"}})
	must(t, err)
	equal(t, "keys beside a password", len(login.keys), 0)
}
