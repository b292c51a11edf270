//go:build linux

package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

// Both names are fixed, so that undo finds what an interrupted write left.
const (
	originalSuffix = ".before-slipway"
	partialSuffix  = ".slipway-partial"
)

// Write writes files in order.
func (h Host) Write(write protocol.Write) error { return h.writeFiles(write.Files, "") }

func (h Host) writeFiles(files []protocol.File, source string) error {
	files = slices.DeleteFunc(slices.Clone(files), func(file protocol.File) bool { return file.OnlyIfAbsent && h.exists(file.Path) })
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	if err := h.makeRoom(source, paths...); err != nil {
		return err
	}
	for _, file := range files {
		var err error
		if file.LinkTo != "" {
			err = replaceLink(h.path(file.Path), file.LinkTo)
		} else {
			err = replaceFile(h.path(file.Path), file.Mode, file.Content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeRoom records paths as ours, creates their directories and sets aside what was there.
func (h Host) makeRoom(source string, paths ...string) error {
	var replaced []string
	err := h.update(func(record *protocol.Record) error {
		for _, path := range paths {
			i := slices.IndexFunc(record.Files, func(file protocol.FileRecord) bool { return file.Path == path })
			if i < 0 {
				if err := h.checkReplaceable(path); err != nil {
					return err
				}
				i = len(record.Files)
				record.Files = append(record.Files, protocol.FileRecord{Path: path, Replaced: h.exists(path)})
			}
			record.Files[i].Source = source
			if record.Files[i].Replaced {
				replaced = append(replaced, path)
			}
			h.noteMissingParents(record, path)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, path := range replaced {
		if !h.exists(path + originalSuffix) {
			if err := ignoreMissing(os.Rename(h.path(path), h.path(path+originalSuffix))); err != nil {
				return err
			}
		}
	}
	for _, path := range paths {
		if err := os.MkdirAll(h.path(filepath.Dir(path)), 0o755); err != nil {
			return err
		}
	}
	return nil
}

// checkReplaceable refuses what undo could not put back.
func (h Host) checkReplaceable(path string) error {
	info, err := os.Lstat(h.path(path))
	switch {
	case err != nil:
		return ignoreMissing(err)
	case info.IsDir():
		return fmt.Errorf("%s is a directory, where Slipway needs a file: move it away", path)
	case h.exists(path + originalSuffix):
		return fmt.Errorf("%s is left from an earlier installation: move it back or away", path+originalSuffix)
	}
	return nil
}

func (h Host) noteMissingParents(record *protocol.Record, path string) {
	for dir := filepath.Dir(path); !h.exists(dir) && !slices.Contains(record.Directories, dir); dir = filepath.Dir(dir) {
		record.Directories = append(record.Directories, dir)
	}
}

func replaceLink(path, target string) error {
	if err := errors.Join(ignoreMissing(os.Remove(path+partialSuffix)), os.Symlink(target, path+partialSuffix)); err != nil {
		return err
	}
	return os.Rename(path+partialSuffix, path)
}

func replaceFile(path string, mode fs.FileMode, content []byte) error {
	return replaceFrom(path, mode, bytes.NewReader(content))
}

// replaceFrom is atomic, across a power cut too.
func replaceFrom(path string, mode fs.FileMode, content io.Reader) error {
	file, err := os.OpenFile(path+partialSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// removeFiles deletes our files and puts back those that they replaced.
func (h Host) removeFiles(record *protocol.Record) error {
	var failures []error
	for _, file := range record.Files {
		failures = append(failures, h.remove(file.Path+partialSuffix))
		if !file.Replaced {
			failures = append(failures, h.remove(file.Path))
		} else if h.exists(file.Path + originalSuffix) { // otherwise the file at Path is the original
			failures = append(failures, os.Rename(h.path(file.Path+originalSuffix), h.path(file.Path)))
		}
	}
	return errors.Join(failures...)
}

// remove looks first, since a read-only disk refuses even to remove a file that it does not have.
func (h Host) remove(path string) error {
	if !h.exists(path) {
		return nil
	}
	return os.Remove(h.path(path))
}

// removeDirectories deletes the directories that we created, unless someone has used them since.
func (h Host) removeDirectories(record *protocol.Record) error {
	for _, dir := range slices.Backward(slices.Sorted(slices.Values(record.Directories))) {
		if !h.exists(dir) {
			continue
		}
		err := syscall.Rmdir(h.path(dir))
		if err != nil && !errors.Is(err, syscall.ENOTEMPTY) && !errors.Is(err, syscall.EBUSY) && !errors.Is(err, syscall.ENOTDIR) {
			return &fs.PathError{Op: "remove", Path: dir, Err: err}
		}
	}
	return nil
}
