package sealos

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// What the layers of one image may expand to.
const (
	maxBytes = 64 << 30
	maxFiles = 500_000
)

const (
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
)

// tree is a directory into which layers are unpacked. os.Root keeps every write inside it, through links too.
type tree struct {
	*os.Root
	meter io.Writer
	bytes int64
	files int
}

func (t *tree) addImage(source v1.Image) error {
	layers, err := source.Layers()
	if err != nil {
		return err
	}
	for i, layer := range layers {
		content, err := layer.Uncompressed()
		if err == nil {
			err = errors.Join(t.addLayer(content), content.Close())
		}
		if err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return nil
}

func (t *tree) addLayer(content io.Reader) error {
	// A whiteout hides only what earlier layers have.
	ours := map[string]bool{}
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, io.LimitReader(content, 1<<20)) // the checksum comes after the padding
			return err
		}
		if err != nil {
			return err
		}
		if !filepath.IsLocal(header.Name) {
			return fmt.Errorf("%q leaves the image's root", header.Name)
		}
		name := path.Clean(header.Name)
		switch dir, base := path.Dir(name), path.Base(name); {
		case name == ".":
		case base == opaque:
			err = t.hideAllBut(ours, dir)
		case strings.HasPrefix(base, whiteout):
			if hidden := base[len(whiteout):]; strings.Trim(hidden, ".") != "" && !ours[path.Join(dir, hidden)] {
				err = t.RemoveAll(path.Join(dir, hidden))
			}
		default:
			for parent := name; parent != "."; parent = path.Dir(parent) {
				ours[parent] = true
			}
			err = t.add(name, header, archive)
		}
		if err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}
	}
}

func (t *tree) hideAllBut(ours map[string]bool, dir string) error {
	entries, err := fs.ReadDir(t.FS(), dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if name := path.Join(dir, entry.Name()); !ours[name] {
			err = errors.Join(err, t.RemoveAll(name))
		} else if entry.IsDir() {
			err = errors.Join(err, t.hideAllBut(ours, name))
		}
	}
	return err
}

func (t *tree) count(bytes int64) error {
	if t.files++; t.files > maxFiles || bytes > maxBytes-t.bytes {
		return fmt.Errorf("the image expands to more than %s or %s files", humanize.IBytes(maxBytes), humanize.Comma(maxFiles))
	}
	t.bytes += bytes
	return nil
}

func (t *tree) add(name string, header *tar.Header, content io.Reader) error {
	if err := t.count(header.Size); err != nil {
		return err
	}
	if err := t.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	if old, err := t.Lstat(name); err == nil && old.IsDir() && header.Typeflag == tar.TypeDir {
		return nil
	}
	if err := t.RemoveAll(name); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return t.Mkdir(name, 0o700)
	case tar.TypeSymlink:
		return t.Symlink(header.Linkname, name)
	case tar.TypeLink:
		// Each name is packed as a file of its own.
		target, err := t.Lstat(header.Linkname)
		if err != nil {
			return err
		}
		return errors.Join(t.count(target.Size()), t.Link(header.Linkname, name))
	case tar.TypeReg, tar.TypeGNUSparse:
		file, err := t.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.MultiWriter(file, t.meter), content)
		return errors.Join(err, file.Close())
	default:
		return nil // devices and pipes mean nothing in a cluster image
	}
}
