//go:build linux

package lab

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// Down removes a lab, however much of it was made, and reports whether there was one.
// Its site goes from sitesDir, if that is not empty, and from each directory that Exec was given.
func Down(ctx context.Context, name, sitesDir string) (existed bool, err error) {
	l, err := lockLab(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, removeAbandonedBuild()
	}
	if err != nil {
		return false, err
	}
	defer l.Close()
	if l.record, err = readRecord(l.dir); err == nil {
		err = l.removeRecorded(ctx, sitesDir)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return true, err
	}
	if err := l.removeContents(); err != nil {
		return true, err
	}
	return true, errors.Join(os.Remove(l.dir), removeAbandonedBuild())
}

// removeRecorded removes all that the record names, and then the record.
func (l *Lab) removeRecorded(ctx context.Context, sitesDir string) error {
	if l.record.Cgroups.holds(os.Getpid()) {
		return fault.Refused("this command runs inside lab %s and would end with it: leave 'slipway lab exec' first", l.name)
	}
	if err := l.record.Cgroups.destroy(ctx); err != nil {
		return err
	}
	for _, dir := range append(l.record.SitesDirs, sitesDir) {
		if dir == "" {
			continue
		}
		if err := removeTree(filepath.Join(dir, l.Site())); err != nil {
			return err
		}
	}
	return os.Remove(filepath.Join(l.dir, recordFile))
}

func (l *Lab) removeContents() error {
	if err := networkOf(l.dir).remove(); err != nil {
		return err
	}
	entries, err := os.ReadDir(l.dir)
	for _, entry := range entries {
		err = errors.Join(err, removeTree(filepath.Join(l.dir, entry.Name())))
	}
	return err
}
