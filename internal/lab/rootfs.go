//go:build linux

package lab

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const (
	cacheDir = "/var/cache/slipway-lab"
	buildDir = cacheDir + "/partial"

	debianSuite    = "bookworm"
	debianPackages = "systemd,systemd-sysv,dbus,openssh-server,sudo,iproute2,iptables,nftables,conntrack,kmod,procps,libseccomp2,curl,ipvsadm"
)

//go:embed rootfs.sh
var rootFSScript string

// ensureRootFS returns the file system that all hosts start from, building it on first use.
func ensureRootFS(ctx context.Context, progress io.Writer) (string, error) {
	recipe := sha256.Sum256([]byte(debianPackages + rootFSScript))
	rootFS := fmt.Sprintf("%s/%s-%x", cacheDir, debianSuite, recipe[:6])
	if exists(rootFS) {
		return rootFS, nil
	}
	if _, err := exec.LookPath("mmdebstrap"); err != nil {
		return "", fault.Refused("building the lab's root file system needs mmdebstrap: install the packages mmdebstrap and debian-archive-keyring")
	}
	fmt.Fprintf(progress, "Building the hosts' Debian root file system in %s (once; about a minute)\n", cacheDir)
	if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		return "", err
	}
	lock, err := lockDir(ctx, cacheDir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if exists(rootFS) {
		return rootFS, nil
	}
	if err := removeTree(buildDir); err != nil {
		return "", err
	}
	return rootFS, errors.Join(buildRootFS(ctx, rootFS), removeTree(buildDir))
}

func buildRootFS(ctx context.Context, rootFS string) error {
	if err := os.Mkdir(buildDir, 0o755); err != nil {
		return err
	}
	partial := filepath.Join(buildDir, "rootfs")
	cmd := exec.CommandContext(ctx, "mmdebstrap", "--mode=root", "--variant=minbase", "--include="+debianPackages,
		// apt's own user cannot reach into the cache, which only root may enter.
		`--aptopt=APT::Sandbox::User "root"`,
		`--customize-hook=chroot "$1" sh -c "$ROOTFS_SCRIPT"`, debianSuite, partial)
	cmd.Env = append(os.Environ(), "TMPDIR="+buildDir, "ROOTFS_SCRIPT="+rootFSScript)
	// In namespaces of its own, its mounts and children end with it, and it ends with us.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := onSpareThread(func() error { return runQuietly(cmd) }); err != nil {
		return fmt.Errorf("mmdebstrap: %w", err)
	}
	return os.Rename(partial, rootFS)
}

// removeAbandonedBuild removes what a killed build left, unless one is running now.
func removeAbandonedBuild() error {
	lock, err := tryLockDir(cacheDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if lock == nil {
		return err
	}
	defer lock.Close()
	return removeTree(buildDir)
}

// runQuietly runs cmd, and puts the end of its output in the error if it fails.
func runQuietly(cmd *exec.Cmd) error {
	output, err := cmd.CombinedOutput()
	if err == nil {
		return nil
	}
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return fmt.Errorf("%w\n%s", err, strings.Join(lines[max(0, len(lines)-15):], "\n"))
}
