package image

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"
)

const stagingPrefix = "staging-"

// staging is one build's private directory. Nothing in it is part of the store before commit.
type staging struct {
	store *Store
	dir   string
	lock  *os.File
}

// stage starts a build, after removing what killed builds left: a live one holds its lock.
func (s *Store) stage() (*staging, error) {
	area := &staging{store: s}
	return area, s.locked(func() error {
		entries, err := os.ReadDir(s.dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), stagingPrefix) {
				continue
			}
			dir := filepath.Join(s.dir, entry.Name())
			if lock, err := lockFile(filepath.Join(dir, "lock"), unix.LOCK_NB); err == nil {
				(&staging{dir: dir, lock: lock}).discard()
			}
		}
		if area.dir, err = os.MkdirTemp(s.dir, stagingPrefix); err != nil {
			return err
		}
		if err := os.Mkdir(area.blobDir(), 0o700); err != nil {
			return err
		}
		area.lock, err = lockFile(filepath.Join(area.dir, "lock"), unix.LOCK_NB)
		return err
	})
}

func (a *staging) blobDir() string { return filepath.Join(a.dir, "blobs") }

// discard ignores errors, since the next build removes whatever is left.
func (a *staging) discard() {
	_ = os.RemoveAll(a.dir)
	a.lock.Close()
}

// scratchFile is a file that lasts as long as the build.
type scratchFile struct {
	path   string
	digest v1.Hash
	size   int64
}

func (a *staging) writeScratch(write func(io.Writer) error) (scratchFile, error) {
	file, err := os.CreateTemp(a.dir, "scratch-")
	if err != nil {
		return scratchFile{}, err
	}
	defer file.Close()
	hash := sha256.New()
	buffered := bufio.NewWriterSize(io.MultiWriter(file, hash), 256<<10)
	if err := write(buffered); err != nil {
		return scratchFile{}, err
	}
	if err := buffered.Flush(); err != nil {
		return scratchFile{}, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	digest := v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(hash.Sum(nil))}
	return scratchFile{file.Name(), digest, size}, errors.Join(err, file.Close())
}

// writeBlob writes a file that commit will move into the store.
func (a *staging) writeBlob(write func(io.Writer) error) (v1.Descriptor, error) {
	file, err := a.writeScratch(write)
	if err != nil {
		return v1.Descriptor{}, err
	}
	if err := flushToDisk(file.path); err != nil {
		return v1.Descriptor{}, err
	}
	return v1.Descriptor{Digest: file.digest, Size: file.size}, os.Rename(file.path, filepath.Join(a.blobDir(), file.digest.Hex))
}

func (a *staging) writeBytes(content []byte) (v1.Descriptor, error) {
	return a.writeBlob(func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// commit publishes entry in place of any earlier build. The blobs of that build stay, since a cluster may be using them.
func (a *staging) commit(entry v1.Descriptor) error {
	return a.store.locked(func() error {
		entries, err := a.store.readIndex()
		if err != nil {
			return err
		}
		blobs, err := os.ReadDir(a.blobDir())
		if err != nil {
			return err
		}
		for _, blob := range blobs {
			if err := os.Rename(filepath.Join(a.blobDir(), blob.Name()), filepath.Join(a.store.blobDir(), blob.Name())); err != nil {
				return err
			}
		}
		if err := flushToDisk(a.store.blobDir()); err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(old v1.Descriptor) bool {
			return describes(old, entry.Annotations[refNameAnnotation], entry.Platform.Architecture)
		})
		return a.store.writeIndex(append(entries, entry))
	})
}

func flushToDisk(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
