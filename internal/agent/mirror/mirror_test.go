//go:build linux

package mirror

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

// asContainerd is the path that containerd asks a mirror for.
func asContainerd(kind, reference string) string {
	return "/v2/library/busybox/" + kind + "/" + reference + "?ns=docker.io"
}

func TestAClientPullsTheLatestImageOfItsArchitectureWithNoRestart(t *testing.T) {
	m := newMaster(t)
	pull := func(reference, arch string) (v1.Image, error) {
		return remote.Image(must(name.ParseReference(m.Address.String()+"/"+busybox+reference)),
			remote.WithTransport(m.client.Transport), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
	}
	expect := func(reference, arch string, want protocol.ImageSet) {
		t.Helper()
		image := must(pull(reference, arch))
		if err := validate.Image(image); err != nil || must(image.Digest()).String() != want.Images[0].Manifest.Digest {
			t.Errorf("%s for %s is %s: %v", reference, arch, must(image.Digest()), err)
		}
	}
	if _, err := pull(":2", "amd64"); err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("with no catalog: %v", err)
	}
	earlier, replaced, amd, arm := m.upload("1", "amd64"), m.upload("2", "amd64"), m.upload("2", "amd64"), m.upload("2", "arm64")
	m.serve(earlier, replaced, amd, arm)
	expect(":1", "amd64", earlier)
	expect(":2", "amd64", amd)
	expect(":2", "arm64", arm)
	expect("@"+replaced.Images[0].Manifest.Digest, "amd64", replaced)

	// Another master may have been given the architectures in another order.
	index := m.ask(http.MethodHead, asContainerd("manifests", "2"), "").header.Get("Docker-Content-Digest")
	m.serve(arm, amd)
	expect("@"+index, "arm64", arm)
}

func TestABlobIsServedInRanges(t *testing.T) {
	m := newMaster(t)
	set := m.upload("1", "amd64")
	m.serve(set)
	layer := set.Images[0].Parts[1]
	want := string(must(os.ReadFile(filepath.Join(m.Root, protocol.BlobPath(layer.Digest)))))
	if got := m.ask(http.MethodGet, asContainerd("blobs", layer.Digest), "bytes=100-"); got.status != http.StatusPartialContent || got.body != want[100:] {
		t.Errorf("got %d with %d of %d bytes", got.status, len(got.body), layer.Size)
	}
	got := m.ask(http.MethodHead, asContainerd("blobs", layer.Digest), "")
	if got.header.Get("Content-Length") != fmt.Sprint(layer.Size) || got.header.Get("Docker-Content-Digest") != layer.Digest {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyWhatAServedImageListsIsFoundAndNothingCanBeChanged(t *testing.T) {
	m := newMaster(t)
	set, unverified, unlisted := m.upload("1", "amd64"), m.upload("2", "amd64"), m.upload("3", "amd64").Images[0]
	set.Files, m.catalog.Expected = unlisted.Parts[:1], []protocol.ImageSet{unverified}
	m.serve(set)
	parts := set.Images[0].Parts
	m.write(protocol.BlobPath(parts[1].Digest), []byte("cut short"))
	if err := os.Remove(filepath.Join(m.Root, protocol.BlobPath(parts[2].Digest))); err != nil {
		t.Fatal(err)
	}
	for what, path := range map[string]string{
		"an unverified tag":     asContainerd("manifests", "2"),
		"an unlisted manifest":  asContainerd("manifests", unlisted.Manifest.Digest),
		"an unlisted blob":      asContainerd("blobs", unlisted.Parts[1].Digest),
		"a chart":               asContainerd("blobs", set.Files[0].Digest),
		"a truncated blob":      asContainerd("blobs", parts[1].Digest),
		"a deleted blob":        asContainerd("blobs", parts[2].Digest),
		"a file's name":         asContainerd("blobs", "..%2Fcatalog.json"),
		"another registry's":    "/v2/library/busybox/manifests/1?ns=quay.io",
		"another repository's":  "/v2/library/alpine/blobs/" + parts[0].Digest + "?ns=docker.io",
		"a list of what it has": "/v2/_catalog",
	} {
		if got := m.ask(http.MethodGet, path, ""); got.status != http.StatusNotFound {
			t.Errorf("%s: got %d", what, got.status)
		}
	}
	for method, want := range map[string]int{http.MethodGet: http.StatusOK, http.MethodPut: http.StatusMethodNotAllowed, http.MethodDelete: http.StatusMethodNotAllowed} {
		if got := m.ask(method, asContainerd("manifests", "1"), ""); got.status != want {
			t.Errorf("%s: got %d", method, got.status)
		}
	}
}

func TestAClientNeedsACertificateOfTheClustersCA(t *testing.T) {
	m := newMaster(t)
	for who, client := range map[string]*http.Client{"none": m.clientWith(), "another cluster's": m.clientWith(must(newCA().IssueClient("agent", "agents", 0)))} {
		response, err := client.Get("https://" + m.Address.String() + "/v2/")
		if err == nil {
			response.Body.Close()
			t.Errorf("%s: got %s", who, response.Status)
		}
	}
	if got := m.ask(http.MethodGet, "/v2/", ""); got.status != http.StatusOK {
		t.Errorf("the cluster's own: got %d", got.status)
	}
}
