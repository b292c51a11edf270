//go:build linux

package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/crypto/ssh"
)

const (
	// bcryptCost takes about as long as Debian's own password hash, which every login and sudo pays.
	bcryptCost = 8
	// bcryptLimit is where the host's crypt(3) stops reading a password.
	bcryptLimit = 72
)

var userName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,31}$`)

// account is a Login with its secrets reduced to what a host stores.
type account struct {
	User           string `json:"user"`
	Port           uint16 `json:"port"`
	PasswordHash   string `json:"passwordHash"`
	AuthorizedKeys string `json:"authorizedKeys"`
}

func newAccount(login Login) (account, error) {
	if !userName.MatchString(login.User) {
		return account{}, fmt.Errorf("%q cannot name a user on a lab host", login.User)
	}
	keys, err := authorizedKeys(login)
	if err != nil {
		return account{}, err
	}
	result := account{User: login.User, Port: login.Port, AuthorizedKeys: keys}
	if login.Password != "" {
		hash, err := bcrypt.GenerateFromPassword(hashedPart(login.Password), bcryptCost)
		if err != nil {
			return account{}, err
		}
		result.PasswordHash = string(hash)
	}
	return result, nil
}

// sameAs reports whether a differs from fresh, which was made for password, by its salt at most.
func (a account) sameAs(fresh account, password string) bool {
	if password != "" && bcrypt.CompareHashAndPassword([]byte(a.PasswordHash), hashedPart(password)) == nil {
		fresh.PasswordHash = a.PasswordHash
	}
	return a == fresh
}

func hashedPart(password string) []byte { return []byte(password[:min(len(password), bcryptLimit)]) }

func authorizedKeys(login Login) (string, error) {
	var keys string
	if login.KeyData != "" {
		key, err := publicKey([]byte(login.KeyData), login.KeyPassphrase)
		if err != nil {
			return "", fmt.Errorf("inline key: %w", err)
		}
		keys = key
	}
	hasOtherLogin := keys != "" || login.Password != ""
	if login.KeyFile == "" && !hasOtherLogin {
		return usualKeys(login.KeyPassphrase)
	}
	if login.KeyFile != "" {
		key, err := publicKeyOfFile(login.KeyFile, login.KeyPassphrase)
		if errors.Is(err, fs.ErrNotExist) && hasOtherLogin {
			return keys, nil
		}
		if err != nil {
			return "", fmt.Errorf("key file %s: %w", login.KeyFile, err)
		}
		keys += key
	}
	return keys, nil
}

func usualKeys(passphrase string) (string, error) {
	var keys string
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if key, err := publicKeyOfFile("~/.ssh/"+name, passphrase); err == nil {
			keys += key
		}
	}
	if keys == "" {
		return "", errors.New("the login has no password or key, and ~/.ssh has no usable id_ed25519, id_ecdsa or id_rsa: " +
			"add one to the Clusterfile, or run ssh-keygen")
	}
	return keys, nil
}

func publicKeyOfFile(path, passphrase string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(home, rest)
	}
	private, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return publicKey(private, passphrase)
}

// publicKey returns the authorized_keys line of a private key.
func publicKey(private []byte, passphrase string) (string, error) {
	signer, err := ssh.ParsePrivateKey(private)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		// OpenSSH's own format keeps the public half in the clear; PEM does not.
		if locked.PublicKey != nil {
			return string(ssh.MarshalAuthorizedKey(locked.PublicKey)), nil
		}
		signer, err = ssh.ParsePrivateKeyWithPassphrase(private, []byte(passphrase))
	}
	if err != nil {
		return "", err
	}
	return string(ssh.MarshalAuthorizedKey(signer.PublicKey())), nil
}
