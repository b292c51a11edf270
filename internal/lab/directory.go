//go:build linux

package lab

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// lockDir locks the directory itself, so removing it leaves no lock file. The error matches
// fs.ErrNotExist if there is none, or if the previous holder removed it.
func lockDir(ctx context.Context, dir string) (*os.File, error) {
	var lock *os.File
	err := poll(ctx, func() (locked bool, err error) {
		lock, err = tryLockDir(dir)
		return lock != nil, err
	})
	return lock, err
}

// tryLockDir returns nil if another process holds the lock.
func tryLockDir(dir string) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if err == nil && isStillAt(file, dir) {
		return file, nil
	}
	file.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, nil
	}
	return nil, err
}

func isStillAt(file *os.File, path string) bool {
	opened, openedErr := file.Stat()
	current, currentErr := os.Stat(path)
	return openedErr == nil && currentErr == nil && os.SameFile(opened, current)
}

// removeTree is os.RemoveAll that will not reach into another file system mounted within dir.
func removeTree(dir string) error {
	resolved, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(resolved))
	if err != nil {
		return err
	}
	if len(mounts) > 0 {
		return errors.New("something is mounted on " + mounts[0].Mountpoint + ": unmount it and run this again")
	}
	return os.RemoveAll(dir)
}
