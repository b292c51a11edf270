package sealos

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
)

// An image's content is two archives, and the container images of its registry directory, which only masters get.
// The first archive is small enough to read whenever a Config or template needs it.
const (
	textArchive   = "text.tar.zst"
	binaryArchive = "binary.tar.zst"

	maxTextFile = 8 << 20
	maxText     = 128 << 20
	// elsewhere marks, in the first archive, the empty stand-in for a file of the second.
	elsewhere = "SLIPWAY.elsewhere"
)

// Unpack describes a stored image, and puts its files in the form that hosts are sent.
func Unpack(ctx context.Context, store *image.Store, name, arch string, source v1.Image, progress image.Progress) (*Image, error) {
	config, err := source.ConfigFile()
	if err != nil {
		return nil, fault.BadInput("%s: %w", name, err)
	}
	unpacked, err := Describe(name, arch, config.Config)
	if err != nil {
		return nil, fault.BadInput("%w", err)
	}
	digest, err := source.Digest()
	if err != nil {
		return nil, err
	}
	return unpacked, unpacked.derive(ctx, store, digest, progress, func(files *tree) error { return files.addImage(source) })
}

// Capture takes an image's content from a tar of the directory that sealos unpacked it into.
func (i *Image) Capture(ctx context.Context, store *image.Store, archive io.Reader, progress image.Progress) error {
	unique, _, err := v1.SHA256(strings.NewReader(rand.Text()))
	if err != nil {
		return err
	}
	return i.derive(ctx, store, unique, progress, func(files *tree) error { return files.addLayer(archive) })
}

func (i *Image) derive(ctx context.Context, store *image.Store, source v1.Hash, progress image.Progress, fill func(*tree) error) error {
	content, err := store.Derive(ctx, i.Name, source, i.Arch, progress, func(bench image.Workbench, bundle *image.Bundle) (err error) {
		if err := fill(&tree{Root: bench.Dir, meter: bench.Meter}); err != nil {
			return err
		}
		if bundle.Images, err = readRegistry(bench); err != nil {
			return fmt.Errorf("its registry directory: %w", err)
		}
		if err := bench.Dir.RemoveAll(registryDir); err != nil {
			return err
		}
		bundle.Files, err = pack(bench)
		return err
	})
	if err != nil {
		return err
	}
	i.Source, i.Content = source.String(), *content
	return nil
}

func pack(bench image.Workbench) ([]image.BundleFile, error) {
	packer := packer{files: bench.Dir.FS(), meter: bench.Meter}
	text, err := bench.WriteCompressed(packer.writeText)
	if err != nil {
		return nil, err
	}
	binary, err := bench.WriteCompressed(packer.writeBinaries)
	return []image.BundleFile{{Name: textArchive, Blob: text}, {Name: binaryArchive, Blob: binary}}, err
}

type packer struct {
	files    fs.FS
	meter    io.Writer
	textSize int
	binaries []*tar.Header
}

func (p *packer) writeText(w io.Writer) error {
	archive := tar.NewWriter(w)
	err := fs.WalkDir(p.files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		header, content := &tar.Header{Name: name, Mode: 0o755, Typeflag: tar.TypeDir}, []byte(nil)
		if entry.Type() == fs.ModeSymlink {
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = fs.ReadLink(p.files, name)
		} else if !entry.IsDir() {
			content, err = p.sort(header, entry)
		}
		if err = errors.Join(err, archive.WriteHeader(header)); err == nil {
			_, err = archive.Write(content)
		}
		return err
	})
	return errors.Join(err, archive.Close())
}

// sort returns a text file's content, and leaves any other file for writeBinaries.
func (p *packer) sort(header *tar.Header, entry fs.DirEntry) (content []byte, err error) {
	info, err := entry.Info()
	if err != nil {
		return nil, err
	}
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if header.Size <= maxTextFile {
		if content, err = fs.ReadFile(p.files, header.Name); err != nil {
			return nil, err
		}
		if p.textSize+len(content) <= maxText && (utf8.Valid(content) || renderedName(header.Name) != "") {
			p.textSize += len(content)
			return content, nil
		}
	}
	p.binaries = append(p.binaries, new(*header))
	header.Size, header.PAXRecords = 0, map[string]string{elsewhere: "true"}
	return nil, nil
}

func (p *packer) writeBinaries(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, header := range p.binaries {
		if err := errors.Join(archive.WriteHeader(header), copyFile(io.MultiWriter(archive, p.meter), p.files, header.Name)); err != nil {
			return err
		}
	}
	return archive.Close()
}

func copyFile(w io.Writer, files fs.FS, name string) error {
	file, err := files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
