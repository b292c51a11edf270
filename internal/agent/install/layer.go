//go:build linux

package install

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

var validDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// Install verifies an uploaded layer and unpacks it.
func (h Host) Install(layer protocol.Install) error {
	err := h.verifyBlob(layer.Digest)
	if err != nil {
		return err
	}
	blob := h.path(protocol.BlobPath(layer.Digest))
	if layer.ContainerImage != "" {
		err = importImage(blob, layer)
	} else {
		err = h.unpack(blob, layer.Digest)
	}
	if err != nil {
		return err
	}
	if !layer.Keep {
		if err := os.Remove(blob); err != nil {
			return err
		}
	}
	return h.update(func(record *protocol.Record) error {
		if !slices.Contains(record.Layers, layer.Digest) {
			record.Layers = append(record.Layers, layer.Digest)
		}
		return nil
	})
}

func checkDigest(digest string) error {
	if !validDigest.MatchString(digest) {
		return fmt.Errorf("%q is not a digest", digest)
	}
	return nil
}

// verifyBlob deletes a blob that is damaged, so that the next run sends it again.
func (h Host) verifyBlob(digest string) error {
	if err := checkDigest(digest); err != nil {
		return err
	}
	blob := h.path(protocol.BlobPath(digest))
	found, err := fileDigest(blob)
	if err != nil || found == digest {
		return err
	}
	return errors.Join(fmt.Errorf("blob %s arrived as %s", digest, found), os.Remove(blob))
}

func fileDigest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

func (h Host) unpack(blob, digest string) error {
	return eachEntry(blob, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) {
			return fmt.Errorf("layer %s holds %q, which is not a regular file below /", digest, header.Name)
		}
		path := filepath.Join("/", header.Name)
		if err := h.makeRoom(digest, path); err != nil {
			return err
		}
		return replaceFrom(h.path(path), header.FileInfo().Mode().Perm(), content)
	})
}

// eachEntry reads a tar in zstd.
func eachEntry(blob string, visit func(*tar.Header, io.Reader) error) error {
	file, err := os.Open(blob)
	if err != nil {
		return err
	}
	defer file.Close()
	plain, err := zstd.NewReader(file)
	if err != nil {
		return err
	}
	defer plain.Close()
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(header, archive)
		}
		if err != nil {
			return err
		}
	}
}

// importImage pins the image, since a host with no registry could not get it back once the kubelet collected it.
func importImage(blob string, layer protocol.Install) error {
	err := ctr("images", "import", "--local", "--label", "io.cri-containerd.pinned=pinned", blob)
	if err != nil || layer.Alias == "" {
		return err
	}
	return ctr("images", "tag", "--local", "--force", layer.ContainerImage, layer.Alias)
}

func ctr(args ...string) error {
	return run("ctr", append([]string{"--namespace", "k8s.io"}, args...)...)
}
