package shelf

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// listAbsent does without the agent, which on a source may be broken or of another release.
const listAbsent = `while read -r size path; do [ -f "$path" ] && [ $(wc -c <"$path") -eq "$size" ] || echo "$path"; done`

// OpenBlob reads from the store, or else from the first of these masters that has the blob.
// The error matches image.ErrNotFound if none has. The caller verifies the content.
func OpenBlob(ctx context.Context, store *image.Store, masters []*checker.Host, blob image.Blob) (io.ReadCloser, error) {
	file, err := store.OpenBlob(blob.Digest)
	if err == nil {
		return file, nil
	}
	if !errors.Is(err, image.ErrNotFound) {
		return nil, err
	}
	master, err := lastNeeded(ctx, masters, []image.Blob{blob})
	if err != nil {
		return nil, err
	}
	content, pipe := io.Pipe()
	go func() {
		pipe.CloseWithError(master.Conn.Run(ctx, ssh.Command{Args: []string{"cat", protocol.BlobPath(blob.Digest)}, Stdout: pipe, Unlimited: true}))
	}()
	return content, nil
}

// supplies returns nil if each blob is in the store, on a source or on one of these masters.
func (s Shelf) supplies(ctx context.Context, blobs []image.Blob, masters ...*checker.Host) error {
	var unstored []image.Blob
	for _, blob := range blobs {
		switch file, err := s.Store.OpenBlob(blob.Digest); {
		case err == nil:
			file.Close()
		case errors.Is(err, image.ErrNotFound):
			unstored = append(unstored, blob)
		default:
			return err
		}
	}
	if len(unstored) == 0 {
		return nil
	}
	_, err := lastNeeded(ctx, slices.Concat(s.Sources, masters), unstored)
	return err
}

// lastNeeded asks one master after another until all the blobs are found, and returns the last that it asked.
// A blob does not count as lost while a master that might have it cannot be asked.
func lastNeeded(ctx context.Context, masters []*checker.Host, blobs []image.Blob) (*checker.Host, error) {
	var failure error
	for _, master := range masters {
		left, err := absent(ctx, master, blobs)
		if err != nil {
			failure = fmt.Errorf("looking for blobs on %s: %w", master.IP, err)
		} else if blobs = left; len(blobs) == 0 {
			return master, nil
		}
	}
	return nil, cmp.Or(failure, fmt.Errorf("blob %s is on no master, and %w", blobs[0].Digest, image.ErrNotFound))
}

// absent returns the blobs that a master does not have at their full size.
func absent(ctx context.Context, master *checker.Host, blobs []image.Blob) ([]image.Blob, error) {
	var question, answer strings.Builder
	for _, blob := range blobs {
		fmt.Fprintln(&question, blob.Size, protocol.BlobPath(blob.Digest))
	}
	if err := master.Conn.Run(ctx, ssh.Command{Args: ssh.Script(listAbsent), Stdin: strings.NewReader(question.String()), Stdout: &answer}); err != nil {
		return nil, err
	}
	paths := strings.Fields(answer.String())
	return slices.DeleteFunc(slices.Clone(blobs), func(blob image.Blob) bool { return !slices.Contains(paths, protocol.BlobPath(blob.Digest)) }), nil
}

// readBlob verifies what it reads, since that is then applied to the cluster.
func (s Shelf) readBlob(ctx context.Context, blob image.Blob) ([]byte, error) {
	content, err := OpenBlob(ctx, s.Store, s.Sources, blob)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	if err == nil && fmt.Sprintf("sha256:%x", sha256.Sum256(data)) != blob.Digest {
		return nil, fmt.Errorf("blob %s is damaged in the image store, or at %s on a master: delete that copy", blob.Digest, protocol.BlobPath(blob.Digest))
	}
	return data, err
}
