//go:build linux

package install

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

// locate gives a tree's real place, and the mounts at and below it. If the tree itself is a link,
// it is followed only as far as the claim did.
func (h Host) locate(tree protocol.Tree) (string, []*mountinfo.Info, error) {
	path := cmp.Or(tree.LinkedTo, h.path(tree.Path))
	parent, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return "", nil, err
	}
	root := filepath.Join(parent, filepath.Base(path))
	if _, err := os.Lstat(root); err != nil {
		return "", nil, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(root))
	return root, mounts, err
}

// nameIn spells a path below root as the record does, whose JSON cannot hold invalid UTF-8.
func nameIn(root, path string) string {
	name, _ := filepath.Rel(root, path)
	return string([]rune(name))
}

// isUsersMount is true of a mount that the claim found, or one on a directory that it found in the tree.
func isUsersMount(tree protocol.Tree, name string) bool {
	if name == "." {
		return tree.Mounted
	}
	return slices.Contains(tree.Kept, name)
}

// surveyTree lists what is at and below path, by names relative to it. Of an adopted tree only a disk of its own is kept.
func (h Host) surveyTree(path string, adopted bool) (protocol.Tree, error) {
	tree := protocol.Tree{Path: path}
	// Users point a directory such as /var/lib/containerd at a data disk. A dangling link is only kept.
	if _, err := os.Readlink(h.path(path)); err == nil {
		tree.LinkedTo, _ = filepath.EvalSymlinks(h.path(path))
	}
	root, mounts, err := h.locate(tree)
	if err != nil {
		return tree, ignoreMissing(err)
	}
	tree.Mounted = slices.ContainsFunc(mounts, func(mount *mountinfo.Info) bool { return mount.Mountpoint == root })
	if adopted {
		if tree.Mounted || tree.LinkedTo != "" {
			tree.Kept = []string{"."}
		}
		return tree, nil
	}
	err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		tree.Kept = append(tree.Kept, nameIn(root, path))
		return err
	})
	return tree, err
}

// unmountTree detaches what was mounted in a tree since the claim. A mount that is busy is an
// error, never detached lazily: it may be a volume that something still writes to.
func (h Host) unmountTree(tree protocol.Tree) error {
	root, mounts, err := h.locate(tree)
	if err != nil {
		return ignoreMissing(err)
	}
	for _, mount := range slices.Backward(mounts) {
		if isUsersMount(tree, nameIn(root, mount.Mountpoint)) {
			continue
		}
		// A mount that shares its propagation with an earlier one has gone with it.
		if err := ignoreMissing(syscall.Unmount(mount.Mountpoint, 0)); err != nil && !errors.Is(err, syscall.EINVAL) {
			return fmt.Errorf("cannot unmount %s: %w; end whatever uses it and run again", mount.Mountpoint, err)
		}
	}
	return nil
}

// emptyTree removes what the claim did not find there, and never enters a mount point.
func (h Host) emptyTree(tree protocol.Tree) error {
	root, mounts, err := h.locate(tree)
	if err != nil {
		return ignoreMissing(err)
	}
	mounted := map[string]bool{}
	for _, mount := range mounts {
		if !isUsersMount(tree, nameIn(root, mount.Mountpoint)) {
			return fmt.Errorf("%s is still mounted", mount.Mountpoint)
		}
		mounted[mount.Mountpoint] = true
	}
	if tree.Mounted && !mounted[root] {
		return nil // the disk is away, and the claim never saw what lies beneath it
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !slices.Contains(tree.Kept, nameIn(root, path)):
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		case path == root || !mounted[path]:
			return nil
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}
