package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/dustin/go-humanize"
)

// walkTar visits each regular file of an archive that may expand to limit bytes.
func walkTar(r io.Reader, limit int64, visit func(name string, content io.Reader) error) error {
	archive := tar.NewReader(io.LimitReader(r, limit))
	// Sizes are added up as well, since a sparse file is larger than the stream that describes it.
	for left := limit; ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("not a whole tar archive: %w", err)
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if left -= header.Size; left < 0 {
			return fmt.Errorf("the archive claims to hold more than %s", humanize.IBytes(uint64(limit)))
		}
		if err := visit(path.Clean(header.Name), archive); err != nil {
			return err
		}
	}
}

func (a *staging) copyToScratch(ctx context.Context, content io.Reader) (scratchFile, error) {
	return a.writeScratch(func(w io.Writer) error {
		_, err := io.Copy(io.MultiWriter(w, unreported(ctx)), content)
		return err
	})
}
