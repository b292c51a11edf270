//go:build linux

package lab

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	_ "embed"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/crypto/ssh"
)

//go:embed install.sh
var installScript string

// install makes a running host accept its account, unless its disk already does.
func (h host) install(ctx context.Context) error {
	marker := filepath.Join(h.disk(), "account")
	wanted, err := json.Marshal(h.Account)
	if err != nil {
		return err
	}
	if installed, _ := os.ReadFile(marker); bytes.Equal(installed, wanted) {
		return nil
	}
	// Early boot creates users too, and must have finished with the password files.
	err = h.waitFor(ctx, "systemd to start", func() bool {
		return h.run(ctx, nil, "/bin/systemctl", "start", "basic.target") == nil
	})
	if err != nil {
		return err
	}
	rsaKey, err := newRSAHostKey()
	if err != nil {
		return err
	}
	script := installScript
	if h.VM {
		// The marker must not outlive, in a power cut, what it stands for.
		script += "sync\n"
	}
	env := []string{
		"RSA_HOST_KEY=" + rsaKey,
		"LOGIN=" + h.Account.User,
		"PORT=" + strconv.Itoa(int(h.Account.Port)),
		"PASSWORD_HASH=" + h.Account.PasswordHash,
		"AUTHORIZED_KEYS=" + h.Account.AuthorizedKeys,
	}
	if err := h.run(ctx, env, "/bin/sh", "-c", script); err != nil {
		return fmt.Errorf("set up the login: %w", err)
	}
	return os.WriteFile(marker, wanted, 0o600)
}

// newRSAHostKey does here what would take a quarter of an emulated host's first boot.
func newRSAHostKey() (string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return "", err
	}
	return string(pem.EncodeToMemory(block)), nil
}

// run runs argv, whose program's path must be absolute, on the host. It ends if the host does.
func (h host) run(ctx context.Context, env []string, argv ...string) error {
	env = append(env, hostPath)
	if h.VM {
		return h.runInVM(ctx, argv, env)
	}
	_, handle, err := h.openInit()
	if err != nil {
		return err
	}
	defer syscall.Close(handle)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = env
	return inHost(handle, func() error { return runQuietly(cmd) })
}
