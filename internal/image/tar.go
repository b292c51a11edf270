package image

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// member is an entry of a layer. Owners and times are left out, so the same files give the same digest.
type member struct {
	path       string // a directory's ends in /
	source     string // the local file of a program or library
	text       string // the content of a file with no source
	capability string // the security.capability attribute
}

func sourceSize(members []member) (total int64, err error) {
	for _, m := range members {
		info, err := os.Stat(m.source)
		if err != nil {
			return 0, err
		}
		total += info.Size()
	}
	return total, nil
}

func newCompressor(w io.Writer) (*zstd.Encoder, error) {
	return zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
}

// writeCompressedTar writes the members to w as tar and zstd, and the content of their sources to meter.
func writeCompressedTar(w io.Writer, members []member, meter io.Writer) error {
	compressor, err := newCompressor(w)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressor)
	for _, m := range members {
		if err := m.write(archive, meter); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressor.Close())
}

func (m member) write(archive *tar.Writer, meter io.Writer) error {
	header := &tar.Header{Name: m.path, Mode: 0o755}
	switch {
	case m.path == "tmp/":
		header.Mode = 0o1777
		return archive.WriteHeader(header)
	case strings.HasSuffix(m.path, "/"):
		return archive.WriteHeader(header)
	case m.source == "":
		return writeTarFile(archive, m.path, []byte(m.text))
	}
	file, err := os.Open(m.source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header.Size = info.Size()
	if m.capability != "" {
		header.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": m.capability}
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(io.MultiWriter(archive, meter), file)
	return err
}

func writeTarFile(archive *tar.Writer, name string, content []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}
