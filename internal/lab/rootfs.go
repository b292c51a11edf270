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

// recipe says how to build an entry of the cache.
type recipe struct {
	name, description string
	packages, script  string
	// pack, if set, turns the root file system into the entry, somewhere in buildDir.
	pack func(ctx context.Context, tree string) (string, error)
}

// ensureRootFS returns the file system that all namespace hosts start from, building it on first use.
func ensureRootFS(ctx context.Context, progress io.Writer) (string, error) {
	return recipe{debianSuite, "the hosts' Debian root file system", debianPackages, rootFSScript, nil}.ensure(ctx, progress)
}

func (r recipe) ensure(ctx context.Context, progress io.Writer) (string, error) {
	sum := sha256.Sum256([]byte(r.packages + r.script))
	entry := fmt.Sprintf("%s/%s-%x", cacheDir, r.name, sum[:6])
	if exists(entry) {
		return entry, nil
	}
	if _, err := exec.LookPath("mmdebstrap"); err != nil {
		return "", fault.Refused("building the lab's root file system needs mmdebstrap: install the packages mmdebstrap and debian-archive-keyring")
	}
	fmt.Fprintf(progress, "Building %s in %s (once; about a minute)\n", r.description, cacheDir)
	if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		return "", err
	}
	lock, err := lockDir(ctx, cacheDir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if exists(entry) {
		return entry, nil
	}
	if err := removeTree(buildDir); err != nil {
		return "", err
	}
	return entry, errors.Join(r.build(ctx, entry), removeTree(buildDir))
}

func (r recipe) build(ctx context.Context, entry string) error {
	if err := os.Mkdir(buildDir, 0o755); err != nil {
		return err
	}
	partial := filepath.Join(buildDir, "rootfs")
	cmd := exec.CommandContext(ctx, "mmdebstrap", "--mode=root", "--variant=minbase", "--include="+r.packages,
		// apt's own user cannot reach into the cache, which only root may enter.
		`--aptopt=APT::Sandbox::User "root"`,
		`--customize-hook=chroot "$1" sh -c "$ROOTFS_SCRIPT"`, debianSuite, partial)
	cmd.Env = append(os.Environ(), "TMPDIR="+buildDir, "ROOTFS_SCRIPT="+r.script)
	// In namespaces of its own, its mounts and children end with it, and it ends with us.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := onSpareThread(func() error { return runQuietly(cmd) }); err != nil {
		return fmt.Errorf("mmdebstrap: %w", err)
	}
	if r.pack != nil {
		var err error
		if partial, err = r.pack(ctx, partial); err != nil {
			return err
		}
	}
	return os.Rename(partial, entry)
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

// runTool is runQuietly for a program that must not outlive this process.
func runTool(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := onSpareThread(func() error { return runQuietly(cmd) }); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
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
