//go:build linux

package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

// resolve follows links, since users point a directory such as /var/lib/containerd at a data disk.
func (h Host) resolve(tree string) (string, error) { return filepath.EvalSymlinks(h.path(tree)) }

// surveyTree lists what is at and below path, by names relative to it.
func (h Host) surveyTree(path string) (protocol.Tree, error) {
	tree := protocol.Tree{Path: path}
	root, err := h.resolve(path)
	if err != nil {
		return tree, ignoreMissing(err)
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		tree.Kept = append(tree.Kept, name)
		return err
	})
	return tree, err
}

// unmountTree detaches what was mounted in a tree since the claim. A mount that is busy is an
// error, never detached lazily: it may be a volume that something still writes to.
func (h Host) unmountTree(tree protocol.Tree) error {
	root, err := h.resolve(tree.Path)
	if err != nil {
		return ignoreMissing(err)
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(root))
	if err != nil {
		return err
	}
	for _, mount := range slices.Backward(mounts) {
		name, below := strings.CutPrefix(mount.Mountpoint, root+"/")
		if !below || slices.Contains(tree.Kept, name) {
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
	root, err := h.resolve(tree.Path)
	if err != nil {
		return ignoreMissing(err)
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(root))
	if err != nil {
		return err
	}
	mounted := map[string]bool{}
	for _, mount := range mounts {
		name, _ := filepath.Rel(root, mount.Mountpoint)
		if name != "." && !slices.Contains(tree.Kept, name) {
			return fmt.Errorf("%s is still mounted", mount.Mountpoint)
		}
		mounted[name] = true
	}
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "." && mounted[name], !mounted[name] && slices.Contains(tree.Kept, name):
			return nil
		case !mounted[name]:
			if err := os.RemoveAll(filepath.Join(root, name)); err != nil {
				return err
			}
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}
