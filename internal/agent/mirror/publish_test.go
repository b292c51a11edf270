//go:build linux

package mirror

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/distribution"
)

func (m *master) embedded(arch string) protocol.ImageSet {
	set := m.upload("1", arch)
	set.Digest, set.AnyRegistry, set.Images[0].Repository = arch, true, "calico/node"
	return set
}

func TestOnlyAnEmbeddedImageStandsForThatOfAnyRegistry(t *testing.T) {
	m := newMaster(t)
	m.serve(m.embedded("amd64"), m.upload("1", "amd64"))
	for path, want := range map[string]int{
		"/v2/calico/node/manifests/1?ns=docker.io":   http.StatusOK,
		"/v2/calico/node/manifests/1?ns=quay.io":     http.StatusOK,
		"/v2/library/busybox/manifests/1?ns=quay.io": http.StatusNotFound,
	} {
		if got := m.ask(http.MethodHead, path, "").status; got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
}

func TestAPublishedTagLeadsToEveryArchitecture(t *testing.T) {
	m := newMaster(t)
	amd, arm, dir := m.embedded("amd64"), m.embedded("arm64"), t.TempDir()
	storage := must(os.OpenRoot(dir))
	defer storage.Close()
	tagged := func(sets ...protocol.ImageSet) string {
		m.serve(sets...)
		if err := Publish(m.Root, storage, sets[len(sets)-1].Digest); err != nil {
			t.Fatal(err)
		}
		digest := must(storage.ReadFile(distribution.Repositories + "/calico/node/_manifests/tags/1/current/link"))
		return string(must(os.ReadFile(filepath.Join(dir, distribution.BlobData(string(digest))))))
	}
	if got, want := tagged(amd), m.ask(http.MethodGet, "/v2/calico/node/manifests/"+amd.Images[0].Manifest.Digest, "").body; got != want {
		t.Errorf("with one architecture: got %s, want %s", got, want)
	}
	if got, want := tagged(amd, arm), m.ask(http.MethodGet, "/v2/calico/node/manifests/1", "").body; got != want {
		t.Errorf("with two: got %s, want %s", got, want)
	}
}
