package shelf

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/image"
)

var (
	earlier = addon.Ref{Name: addon.LocalPath, Version: "0.0.1"}
	later   = addon.Ref{Name: addon.LocalPath, Version: "0.0.2"}
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func mentions(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("error %v does not mention %q", err, part)
	}
}

func newStore(t *testing.T) *image.Store { return must(image.OpenStore(t.TempDir())) }

// upstream stands in, on loopback, for the site and the registry that publish local-path.
type upstream struct {
	*http.ServeMux
	address string
	// base is a layer of every image.
	base v1.Layer
	down atomic.Bool
}

func newUpstream(t *testing.T) *upstream {
	u := &upstream{ServeMux: http.NewServeMux(), base: must(random.Layer(50_000, types.DockerLayer))}
	u.Handle("/v2/", registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if u.down.Load() {
			http.Error(w, "no way out", http.StatusForbidden)
			return
		}
		u.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	u.address = server.Listener.Addr().String()
	t.Setenv("SLIPWAY_LOCAL_PATH_URL", server.URL)
	t.Setenv(image.BundleRegistryVariable, server.URL)
	for _, ref := range []addon.Ref{earlier, later} {
		u.HandleFunc("/v"+ref.Version+"/", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(contentOf(ref).Files[addon.ManifestFile]) })
		u.push(ref)
	}
	return u
}

func imageOf(ref addon.Ref) string { return "docker.io/rancher/local-path-provisioner:v" + ref.Version }

func contentOf(ref addon.Ref) *addon.Content {
	manifest := fmt.Appendf(nil, `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "provisioner"},
 "spec": {"template": {"spec": {"containers": [{"name": "provisioner", "image": %q}]}}}}`, imageOf(ref))
	return &addon.Content{Files: map[string][]byte{addon.ManifestFile: manifest}, Images: []string{imageOf(ref)}}
}

// push gives a version's tag new images.
func (u *upstream) push(ref addon.Ref) {
	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"amd64", "arm64"} {
		blank := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}}))
		made := must(mutate.AppendLayers(blank, u.base, must(random.Layer(1000, types.DockerLayer))))
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: made, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	check(remote.WriteIndex(must(name.NewTag(u.address+"/"+imageOf(ref))), index))
}
