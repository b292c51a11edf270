//go:build linux

package lab

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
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
		return h.run(exec.CommandContext(ctx, "/bin/systemctl", "start", "basic.target")) == nil
	})
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", installScript)
	cmd.Env = []string{
		"LOGIN=" + h.Account.User,
		"PORT=" + strconv.Itoa(int(h.Account.Port)),
		"PASSWORD_HASH=" + h.Account.PasswordHash,
		"AUTHORIZED_KEYS=" + h.Account.AuthorizedKeys,
	}
	if err := h.run(cmd); err != nil {
		return fmt.Errorf("set up the login: %w", err)
	}
	return os.WriteFile(marker, wanted, 0o600)
}

// run runs cmd, whose path must be absolute, in the host's namespaces. It ends if the host does.
func (h host) run(cmd *exec.Cmd) error {
	_, handle, err := h.openInit()
	if err != nil {
		return err
	}
	defer syscall.Close(handle)
	cmd.Env = append(cmd.Env, hostPath)
	return inHost(handle, func() error { return runQuietly(cmd) })
}
