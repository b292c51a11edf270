package ssh

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	gossh "golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

var usualKeyFiles = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}

// Login is a user with the secrets that prove it, ready for any number of hosts.
type Login struct {
	user     string
	password string
	keys     []gossh.Signer
}

// NewLogin reads the secrets that settings name. It contacts no host.
func NewLogin(settings clusterfile.SSH) (*Login, error) {
	password, err := settings.Password.Resolve()
	if err != nil {
		return nil, err
	}
	passphrase, err := settings.KeyPassphrase.Resolve()
	if err != nil {
		return nil, err
	}
	login := &Login{user: settings.User, password: password}
	switch {
	case settings.KeyData != "":
		err = login.addKey("ssh.pkData", []byte(settings.KeyData), passphrase)
	case settings.KeyFile != "":
		err = login.addKeyFile(settings.KeyFile, passphrase)
		// sealos writes a key path into files whose hosts only ever took the password.
		if errors.Is(err, fs.ErrNotExist) && password != "" {
			err = nil
		}
	default:
		for _, file := range usualKeyFiles {
			_ = login.addKeyFile(file, passphrase) // nobody asked for these, so one that fails is passed over
		}
	}
	if err == nil && password == "" && len(login.keys) == 0 {
		err = errors.New("no SSH password is given and ~/.ssh holds no usable key: set ssh.passwd or ssh.pk")
	}
	return login, err
}

func (l *Login) addKeyFile(path, passphrase string) error {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		path = filepath.Join(home, rest)
	}
	pem, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("SSH key: %w", err)
	}
	return l.addKey(path, pem, passphrase)
}

func (l *Login) addKey(name string, pem []byte, passphrase string) error {
	key, err := gossh.ParsePrivateKey(pem)
	if _, locked := errors.AsType[*gossh.PassphraseMissingError](err); locked {
		if passphrase == "" {
			return fmt.Errorf("SSH key %s has a passphrase: set ssh.pkPasswd, pkPasswdFile or pkPasswdEnv", name)
		}
		key, err = gossh.ParsePrivateKeyWithPassphrase(pem, []byte(passphrase))
	}
	if err != nil {
		return fmt.Errorf("SSH key %s: %w", name, err)
	}
	l.keys = append(l.keys, key)
	return nil
}

func (l *Login) methods() []gossh.AuthMethod {
	var methods []gossh.AuthMethod
	if len(l.keys) > 0 {
		methods = append(methods, gossh.PublicKeys(l.keys...))
	}
	if l.password != "" {
		methods = append(methods, gossh.Password(l.password))
	}
	return methods
}
