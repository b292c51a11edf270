package image

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// lockFile takes a lock that lasts until the file is closed or the process dies.
func lockFile(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|flags); err != nil {
		file.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return file, nil
}

// locked runs a short change to the store, one process at a time.
func (s *Store) locked(change func() error) error {
	lock, err := lockFile(filepath.Join(s.dir, "lock"), 0)
	if err != nil {
		return err
	}
	defer lock.Close()
	return change()
}
