//go:build linux

package install

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

func program(name string) *tar.Header { return &tar.Header{Name: name, Mode: 0o4755, Size: 4} }

// upload leaves a layer where Install looks for it.
func (h testHost) upload(entries ...*tar.Header) protocol.Install {
	h.t.Helper()
	var blob bytes.Buffer
	compressed, err := zstd.NewWriter(&blob)
	must(h.t, err)
	archive := tar.NewWriter(compressed)
	for _, entry := range entries {
		must(h.t, archive.WriteHeader(entry))
		_, err := archive.Write([]byte("ours")[:entry.Size])
		must(h.t, err)
	}
	must(h.t, archive.Close())
	must(h.t, compressed.Close())
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(blob.Bytes()))
	h.put(protocol.BlobPath(digest))
	must(h.t, os.WriteFile(h.path(protocol.BlobPath(digest)), blob.Bytes(), 0o600))
	return protocol.Install{Digest: digest}
}

func TestALayerIsUnpackedAgainAndUndone(t *testing.T) {
	h := newHost(t, "/usr/bin/runc")
	before := h.snapshot()
	h.claim()
	for _, keep := range []bool{false, true} {
		layer := h.upload(program("usr/bin/runc"), program("opt/cni/bin/bridge"))
		layer.Keep = keep
		must(t, h.Install(layer))
		equal(t, "-rwxr-xr-x ours", h.snapshot()["/usr/bin/runc"])
		equal(t, keep, h.exists(protocol.BlobPath(layer.Digest)))
		equal(t, []string{layer.Digest}, h.record().Layers)
	}
	h.undoDisk()
	h.looksLike(before)
}

func TestADamagedLayerIsDiscarded(t *testing.T) {
	h := newHost(t)
	before := h.snapshot()
	h.claim()
	layer := h.upload(program("usr/bin/runc"))
	blob := protocol.BlobPath(layer.Digest)
	must(t, os.Truncate(h.path(blob), 20))
	mentions(t, h.Install(layer), "arrived as sha256:")
	equal(t, false, h.exists(blob))
	equal(t, true, h.record().Unused())

	mentions(t, h.Install(protocol.Install{Digest: "../../unrelated"}), "not a digest")
	h.looksLike(before)
}

func TestALayerHoldsOnlyRegularFilesBelowTheRoot(t *testing.T) {
	for _, entry := range []*tar.Header{
		program("../escaped"), program("usr/../../escaped"), program("/escaped"),
		{Name: "escaped", Typeflag: tar.TypeSymlink, Linkname: ".."},
		{Name: "escaped", Typeflag: tar.TypeLink, Linkname: "var/lib/unrelated"},
	} {
		h := newHost(t)
		before := h.snapshot()
		h.claim()
		mentions(t, h.Install(h.upload(entry)), "not a regular file below /")
		h.looksLike(before)
		equal(t, true, h.record().Unused())
		equal(t, false, Host{Root: filepath.Dir(h.Root)}.exists("/escaped"))
	}
}
