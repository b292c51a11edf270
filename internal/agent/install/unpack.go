//go:build linux

package install

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/mirror"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

// Unpack writes nothing outside the directory, whatever links it holds. The directory must lie in one of the record's trees.
func (h Host) Unpack(request protocol.Unpack) error {
	err := h.once(request.Key, func() error {
		if request.Fresh {
			if err := h.emptyTree(protocol.Tree{Path: request.Dir}); err != nil {
				return err
			}
		}
		return h.inDirectory(request.Dir, func(dir *os.Root) error { return h.fill(dir, request) })
	})
	if err != nil || request.Keep {
		return err
	}
	for _, digest := range request.Archives {
		err = errors.Join(err, h.removeBlob(digest))
	}
	return err
}

func (h Host) fill(dir *os.Root, request protocol.Unpack) error {
	for _, digest := range request.Archives {
		if err := h.verifyBlob(digest); err != nil {
			return err
		}
		err := eachEntry(h.path(protocol.BlobPath(digest)), func(header *tar.Header, content io.Reader) error { return place(dir, header, content) })
		if err != nil {
			return err
		}
	}
	for _, file := range request.Files {
		if err := place(dir, &tar.Header{Name: file.Path, Typeflag: tar.TypeReg, Mode: int64(file.Mode)}, bytes.NewReader(file.Content)); err != nil {
			return err
		}
	}
	return nil
}

func place(dir *os.Root, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		return dir.MkdirAll(header.Name, 0o755)
	}
	if err := errors.Join(dir.MkdirAll(path.Dir(header.Name), 0o755), ignoreMissing(dir.Remove(header.Name))); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeSymlink:
		return dir.Symlink(header.Linkname, header.Name)
	case tar.TypeReg:
		file, err := dir.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm())
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	default:
		return fmt.Errorf("%q is no file, directory or link", header.Name)
	}
}

// Publish adds an image set to a registry's storage.
func (h Host) Publish(request protocol.Publish) error {
	return h.once(request.Key, func() error {
		return h.inDirectory(request.Dir, func(dir *os.Root) error { return mirror.Publish(h.Root, dir, request.Set) })
	})
}

// inDirectory has all that fill wrote on the disk before it returns. Rendered files hold passwords, so only root may enter.
func (h Host) inDirectory(name string, fill func(*os.Root) error) error {
	if err := errors.Join(os.MkdirAll(h.path(name), 0o755), os.Chmod(h.path(name), 0o700)); err != nil {
		return err
	}
	dir, err := os.OpenRoot(h.path(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := fill(dir); err != nil {
		return err
	}
	top, err := dir.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(top.Fd())), top.Close())
}
