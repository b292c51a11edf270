// Package etchosts keeps some names in a hosts file, and can give the file back byte for byte.
package etchosts

import (
	"errors"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"strings"
)

// Entry is a name and its address.
type Entry struct {
	Name    string
	Address netip.Addr
}

// Ensure makes each name resolve to its address alone. It does not write to a file that already says so.
func Ensure(path string, entries ...Entry) error {
	return update(path, func(content string) string { return withEntries(content, entries...) })
}

// Remove undoes Ensure.
func Remove(path string) error {
	return update(path, withoutEntry)
}

func update(path string, edit func(string) string) error {
	before, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	after := edit(string(before))
	if after == string(before) {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	if err := errors.Join(overwrite(file, len(before), after), file.Close()); err != nil {
		return err
	}
	slog.Info("updated hosts file", "path", path)
	return nil
}

// overwrite writes in place, because a rename would fail on a bind mount and would lose a symlink
// or a security label. Between any two steps the file holds the whole old or the whole new
// content, followed at worst by blank lines.
func overwrite(file *os.File, oldSize int, content string) error {
	growth := len(content) - oldSize
	// Claim the space first, so that a full disk fails before anything is overwritten.
	if _, err := file.WriteAt(blankLines(growth), int64(oldSize)); err != nil {
		return errors.Join(err, file.Truncate(int64(oldSize)))
	}
	if _, err := file.WriteAt(append([]byte(content), blankLines(-growth)...), 0); err != nil {
		return err
	}
	if err := file.Truncate(int64(len(content))); err != nil {
		return err
	}
	return file.Sync()
}

func blankLines(count int) []byte {
	return []byte(strings.Repeat("\n", max(count, 0)))
}
