package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// MaxDocumentSize is the limit of Fetch, and of a bundle's files.
const MaxDocumentSize = 32 << 20

const (
	maxDownloadSize     = 1 << 30
	maxChecksumFileSize = 64 << 10
)

// ErrHTTPNotFound means that a server was reached and lacks the file.
var ErrHTTPNotFound = errors.New("404 Not Found")

type client struct{ http.Client }

func (s Sources) client() client {
	return client{http.Client{Transport: stallGuard{cmp.Or(s.StallTimeout, time.Minute), http.DefaultTransport}}}
}

// get passes the body at address to read, with its size or 0. Errors name the address without its password.
func (c client) get(ctx context.Context, address string, limit int64, read func(body io.Reader, size int64) error) (err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", request.URL.Redacted(), err)
		}
	}()
	response, err := c.Do(request)
	if err != nil {
		// Do always wraps its error in a url.Error, which would repeat the address.
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	tooLarge := fmt.Errorf("the file is over the limit of %s", humanize.IBytes(uint64(limit)))
	switch {
	case response.StatusCode == http.StatusNotFound:
		return ErrHTTPNotFound
	case response.StatusCode != http.StatusOK:
		return errors.New(response.Status)
	case response.ContentLength > limit:
		return tooLarge
	}
	err = read(http.MaxBytesReader(nil, response.Body, limit), max(response.ContentLength, 0))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the download was cut short: %w", err)
	}
	return err
}

// Fetch downloads a file that is small enough for memory: a manifest, a chart or a repository's index.
func Fetch(ctx context.Context, address string) (content []byte, err error) {
	err = Sources{}.client().get(ctx, address, MaxDocumentSize, func(body io.Reader, _ int64) (err error) {
		content, err = io.ReadAll(body)
		return err
	})
	return content, err
}

func (c client) checksum(ctx context.Context, a asset) (digest v1.Hash, err error) {
	err = c.get(ctx, a.dir+a.checksumFile, maxChecksumFileSize, func(body io.Reader, _ int64) error {
		text, err := io.ReadAll(body)
		if err != nil {
			return err
		}
		digest, err = findChecksum(string(text), a.file)
		return err
	})
	return digest, err
}

// findChecksum reads a bare digest (Kubernetes, crictl) or the output of sha256sum, which runc wraps in a PGP signature.
func findChecksum(text, file string) (v1.Hash, error) {
	sum := strings.TrimSpace(text)
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == file {
			sum = fields[0]
		}
	}
	digest, err := v1.NewHash("sha256:" + sum)
	if err != nil {
		return v1.Hash{}, fmt.Errorf("it holds no SHA-256 checksum for %s", file)
	}
	return digest, nil
}

// download gives the path of a verified copy of the asset.
func (b *build) download(ctx context.Context, client client, a asset) (string, error) {
	digest, err := client.checksum(ctx, a)
	if err != nil {
		return "", err
	}
	file, err := b.area.writeScratch(func(w io.Writer) error {
		return client.get(ctx, a.dir+a.file, maxDownloadSize, func(body io.Reader, size int64) error {
			meter := b.progress.start(ctx, a.name, size)
			if err := copyVerified(io.MultiWriter(w, meter), body, digest); err != nil {
				return err
			}
			meter.finish()
			return nil
		})
	})
	return file.path, err
}
