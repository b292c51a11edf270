package etchosts

import (
	"os"
	"path/filepath"
	"testing"
)

// Keeping the inode is what makes a bind mount, the mode and a security label survive.
func TestFileBehindASymlinkIsEditedInPlace(t *testing.T) {
	const original = "127.0.0.1 localhost\n"
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "hosts")
	must(t, os.WriteFile(target, []byte(original), 0o640))
	must(t, os.Symlink(target, link))
	before, err := os.Stat(target)
	must(t, err)
	expect := func(want string) {
		t.Helper()
		got, err := os.ReadFile(target)
		must(t, err)
		after, err := os.Stat(link)
		must(t, err)
		if string(got) != want || !os.SameFile(before, after) {
			t.Fatalf("got %q, want %q; same file: %t", got, want, os.SameFile(before, after))
		}
	}
	must(t, Ensure(link, Entry{testName, testAddr}))
	expect(original + ourLine)
	must(t, Remove(link))
	expect(original)
}

func TestMissingFileIsCreatedByEnsureButNotByRemove(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	must(t, Remove(path))
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		t.Fatalf("after Remove: %v", err)
	}
	must(t, Ensure(path, Entry{testName, testAddr}))
	if got, _ := os.ReadFile(path); string(got) != ourLine {
		t.Errorf("got %q", got)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
