package sealos

import (
	"archive/tar"
	"bytes"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-k8s/slipway/internal/image"
)

// TestMain seeds the property tests. -rapid.seed on the command line still wins.
func TestMain(m *testing.M) {
	must(0, flag.Set("rapid.seed", "1"))
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// layer takes "name=content", "name->link" and "name=>hard link".
func layer(entries ...string) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		header := &tar.Header{Name: name, Size: int64(len(content))}
		if target, hard := strings.CutPrefix(content, ">"); hard {
			header, content = &tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: target}, ""
		} else if link, target, soft := strings.Cut(name, "->"); soft {
			header = &tar.Header{Name: link, Typeflag: tar.TypeSymlink, Linkname: target}
		}
		must(0, archive.WriteHeader(header))
		must(io.WriteString(archive, content))
	}
	must(0, archive.Close())
	return out.Bytes()
}

// shop is a store in a directory that holds nothing else.
type shop struct {
	*image.Store
	t   *testing.T
	dir string
}

func newShop(t *testing.T) shop {
	dir := t.TempDir()
	return shop{must(image.OpenStore(filepath.Join(dir, "store"))), t, dir}
}

func (s shop) unpack(layers ...[]byte) (*Image, error) {
	source := empty.Image
	for _, content := range layers {
		source = must(mutate.AppendLayers(source, static.NewLayer(content, types.OCIUncompressedLayer)))
	}
	return Unpack(s.t.Context(), s.Store, "app:v1", "amd64", source, nil)
}

func (s shop) filesOf(unpacked *Image) Files {
	blob, _ := unpacked.TextArchive()
	return must(ReadFiles(must(os.ReadFile(must(s.OpenBlob(blob.Digest)).Name()))))
}

func imageWith(t *testing.T, entries ...string) (*Image, Files) {
	s := newShop(t)
	unpacked := must(s.unpack(layer(entries...)))
	return unpacked, s.filesOf(unpacked)
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}
