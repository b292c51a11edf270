//go:build linux

package install

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/ssh"
)

// blob leaves content where an upload would.
func (h testHost) blob(content string) protocol.Blob {
	blob := protocol.Blob{Digest: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))), Size: int64(len(content))}
	h.put(protocol.BlobPath(blob.Digest))
	h.overwrite(protocol.BlobPath(blob.Digest), content)
	return blob
}

func (h testHost) overwrite(path, content string) {
	must(h.t, os.WriteFile(h.path(path), []byte(content), 0o600))
}

func (h testHost) set(name, digest string, parts ...protocol.Blob) protocol.ImageSet {
	return protocol.ImageSet{
		Name: name, Digest: digest, Files: []protocol.Blob{h.blob("chart of " + digest)},
		Images: []protocol.Image{{Manifest: h.blob("manifest of " + digest), Parts: parts}},
	}
}

func TestASetCountsOnlyWhileItIsVerifiedAndWhole(t *testing.T) {
	h := newHost(t)
	h.claim()
	layer := protocol.BlobPath(h.blob("layer").Digest)
	set := h.set("db", "one", h.blob("layer"))
	held := func(want ...string) { t.Helper(); equal(t, want, h.record().ImageSets) }
	must(t, h.Expect(set))
	held()

	h.overwrite(layer, "LAYER")
	mentions(t, h.Hold(set), "arrived as sha256:")
	equal(t, false, h.exists(layer))
	held()

	h.blob("layer")
	must(t, h.Hold(set))
	held("one")
	h.overwrite(layer, "lay")
	held()
	must(t, os.Remove(h.path(layer)))
	held()

	// A repair that was interrupted before its check.
	must(t, h.Expect(set))
	h.blob("layer")
	held()
	must(t, h.Hold(set))
	held("one")
}

func TestReleaseDeletesOnlyWhatNothingElseUses(t *testing.T) {
	h := newHost(t)
	h.claim()
	kubernetes := h.upload(program("usr/bin/runc"))
	kubernetes.Keep = true
	must(t, h.Install(kubernetes))
	shared, awaited := h.blob("shared"), h.blob("awaited")
	must(t, h.Hold(h.set("other", "other", shared)))
	must(t, h.Expect(h.set("coming", "coming", awaited)))
	h.blob("a layer that is yet to be installed")
	blobs := func() []string {
		names, err := filepath.Glob(h.path(protocol.BlobPath("*")))
		must(t, err)
		return names
	}
	before := blobs()

	must(t, h.Hold(h.set("db", "old", shared, awaited, h.blob("own"), protocol.Blob{Digest: kubernetes.Digest})))
	interrupted := h.set("db", "new", h.blob("half sent"))
	must(t, h.Expect(interrupted))
	half := h.path(protocol.BlobPath(interrupted.Images[0].Parts[0].Digest))
	must(t, os.Rename(half, ssh.PartialName(half)))
	for range 2 {
		must(t, h.Release(protocol.Release{Name: "db"}))
		equal(t, before, blobs())
		equal(t, []string{"other"}, h.record().ImageSets)
	}
}

func TestASetWithABadDigestIsNotListed(t *testing.T) {
	h := newHost(t)
	h.claim()
	set := h.set("db", "one", protocol.Blob{Digest: "../../unrelated"})
	mentions(t, h.Expect(set), "not a digest")
	mentions(t, h.Hold(set), "not a digest")
	equal(t, false, h.exists(protocol.CatalogPath))
}

func TestALaterOrDamagedCatalogIsRefusedButTheHostCanStillBeRead(t *testing.T) {
	for text, says := range map[string]string{`{"version": 2, "served": {}}`: "use a newer slipway", `{"vers`: "is damaged"} {
		h := newHost(t)
		h.claim()
		h.overwrite(protocol.CatalogPath, text)
		mentions(t, h.Hold(h.set("db", "one")), says)
		mentions(t, h.Release(protocol.Release{Name: "db"}), says)
		equal(t, owner, h.record().Owner)
	}
}
