package addon

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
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

func wantEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantBadInput(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, fault.ErrBadInput) {
		t.Fatalf("got %v, want bad input with %q", err, phrases)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%v: the error lacks %q", err, phrase)
		}
	}
}

// The stand-ins name their images in the same ways as upstream's files do. None is at a default version.
var (
	localPathRef, postgresRef = Ref{LocalPath, "0.0.99"}, Ref{CloudNativePG, "1.99.0"}
	longhornRef, rookRef      = Ref{Longhorn, "1.99.1"}, Ref{Rook, "1.99.2"}

	imagesOf = map[Ref][]string{
		localPathRef: {"docker.io/library/busybox:latest", "docker.io/rancher/local-path-provisioner:v0.0.99"},
		postgresRef:  {"ghcr.io/cloudnative-pg/cloudnative-pg:1.99.0", postgresImage},
		longhornRef:  {"docker.io/longhornio/longhorn-engine:v1.99.1", "docker.io/longhornio/longhorn-manager:v1.99.1", "example.test/csi/attacher:v4"},
		rookRef: {
			"docker.io/rook/ceph:v1.99.2", "quay.io/ceph/ceph:v99",
			"quay.io/cephcsi/ceph-csi-operator:v7.0.1", "quay.io/cephcsi/cephcsi:v9",
		},
	}
	filesOf = map[Ref]map[string][]byte{
		localPathRef: {ManifestFile: []byte(deployment("rancher/local-path-provisioner:v0.0.99") + `---
apiVersion: v1
kind: ConfigMap
data:
  helperPod.yaml: |
    apiVersion: v1
    kind: Pod
    spec: {containers: [{image: busybox}]}
`)},
		postgresRef: {ManifestFile: []byte(deployment("ghcr.io/cloudnative-pg/cloudnative-pg:1.99.0") + `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec: {default: {image: an example}}
`)},
		longhornRef: {LonghornChart: packChart("longhorn", "1.99.1", "", map[string]string{
			"values.yaml": `image:
  manager: {registry: "", repository: longhornio/longhorn-manager, tag: v1.99.1}
  engine: {repository: longhornio/longhorn-engine, tag: v1.99.1}
  csi: {attacher: {registry: example.test, repository: csi/attacher, tag: v4}}
  proxy: {repository: "", tag: ""}`,
			"templates/manager.yaml": deployment("{{ .Values.image.manager.repository }}:{{ .Values.image.manager.tag }}"),
		})},
		rookRef: {
			RookChart: packChart("rook-ceph", "v1.99.2", "dependencies: [{name: ceph-csi-operator, version: 7.0.1}]", map[string]string{
				"values.yaml":                          "csi: {cephcsi: {repository: quay.io/cephcsi/cephcsi, tag: v9}}",
				"templates/operator.yaml":              deployment("docker.io/rook/ceph:{{ .Chart.Version }}"),
				"charts/ceph-csi-operator/Chart.yaml":  "{apiVersion: v2, name: ceph-csi-operator, version: 7.0.1}",
				"charts/ceph-csi-operator/values.yaml": "image: {repository: quay.io/cephcsi/ceph-csi-operator, tag: v7.0.1}",
			}),
			CephDriversChart: packChart("ceph-csi-drivers", "7.0.1", "", map[string]string{}),
			CephClusterChart: packChart("rook-ceph-cluster", "v1.99.2", "", map[string]string{"values.yaml": "cephImage: {repository: quay.io/ceph/ceph, tag: v99}"}),
		},
	}
)

func deployment(image string) string {
	return "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: operator\nspec:\n  template:\n    spec:\n      containers:\n      - image: " + image + "\n"
}

func packChart(name, version, metadata string, files map[string]string) []byte {
	files["Chart.yaml"] = fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n%s", name, version, metadata)
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for file, text := range files {
		check(archive.WriteHeader(&tar.Header{Name: name + "/" + file, Mode: 0o644, Size: int64(len(text))}))
		must(io.WriteString(archive, text))
	}
	check(errors.Join(archive.Close(), compressor.Close()))
	return packed.Bytes()
}

func container() v1.Image {
	image := must(random.Image(256, 1))
	config := must(image.ConfigFile())
	config.OS, config.Architecture = "linux", "amd64"
	return must(mutate.ConfigFile(image, config))
}

func writeFile(path string, content []byte) {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, content, 0o644))
}

// mirror stands in on loopback for every site and registry. Its files are below dir.
type mirror struct{ dir, url string }

// redirectAll sends whatever a test asks of upstream to one loopback server.
func redirectAll(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	for _, parts := range catalog {
		for _, p := range parts {
			t.Setenv(p.site.variable, server.URL+"/"+p.site.variable)
		}
	}
	t.Setenv(image.BundleRegistryVariable, server.URL)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	return server.URL
}

func newMirror(t *testing.T) mirror {
	m, routes := mirror{dir: t.TempDir()}, http.NewServeMux()
	routes.Handle("/", http.FileServer(http.Dir(m.dir)))
	routes.Handle("/v2/", registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	m.url = redirectAll(t, routes)

	m.publish(localPathSite, "v0.0.99/deploy/local-path-storage.yaml", filesOf[localPathRef][ManifestFile])
	m.publish(postgresSite, "v1.99.0/cnpg-1.99.0.yaml", filesOf[postgresRef][ManifestFile])
	m.publishIndex(longhornSite, m.entry(longhornSite, "longhorn", "1.99.1", filesOf[longhornRef][LonghornChart]))
	m.publishIndex(rookSite, m.entry(rookSite, "rook-ceph", "v1.99.2", filesOf[rookRef][RookChart]),
		m.entry(rookSite, "rook-ceph-cluster", "v1.99.2", filesOf[rookRef][CephClusterChart]))
	// This index leads out of its repository, as those do whose charts are among GitHub's releases.
	elsewhere := m.entry(site{variable: "releases"}, "ceph-csi-drivers", "7.0.1", filesOf[rookRef][CephDriversChart])
	m.publishIndex(cephCSISite, strings.Replace(elsewhere, `urls: ["`, `urls: ["`+m.url+"/releases/", 1))
	for _, names := range imagesOf {
		for _, full := range names {
			check(remote.Write(must(name.NewTag(strings.TrimPrefix(m.url, "http://")+"/"+full, name.StrictValidation)), container()))
		}
	}
	return m
}

func (m mirror) publish(s site, file string, content []byte) {
	writeFile(filepath.Join(m.dir, s.variable, file), content)
}

// entry publishes a chart, and gives its part of an index, after a later version's.
func (m mirror) entry(s site, chart, version string, content []byte) string {
	file := chart + "-" + version + ".tgz"
	m.publish(s, file, content)
	return fmt.Sprintf("  %s:\n  - {version: 100.0.0, urls: [later.tgz]}\n  - {version: %s, digest: \"%x\", urls: [%q]}\n", chart, version, sha256.Sum256(content), file)
}

func (m mirror) publishIndex(s site, entries ...string) {
	m.publish(s, "index.yaml", []byte("apiVersion: v1\nentries:\n"+strings.Join(entries, "")))
}

// newDirectory has an add-on's files and these images. Any request to upstream fails the test.
func newDirectory(t *testing.T, ref Ref, images ...string) string {
	redirectAll(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a request for %s", r.URL) }))
	dir := t.TempDir()
	for file, content := range filesOf[ref] {
		writeFile(filepath.Join(dir, file), content)
	}
	for i, full := range images {
		var archive bytes.Buffer
		check(tarball.Write(must(name.NewTag(full)), container(), &archive))
		writeFile(filepath.Join(dir, "images", fmt.Sprint(i, ".tar")), archive.Bytes())
	}
	return dir
}

func build(t *testing.T, ref Ref, from string) (*image.Bundle, error) {
	return Build(t.Context(), must(image.OpenStore(t.TempDir())), BuildOptions{Ref: ref, Arch: "amd64", From: from})
}

// wantWholeBundle builds, and reads the bundle back from the store.
func wantWholeBundle(t *testing.T, ref Ref, from string) {
	t.Helper()
	store := must(image.OpenStore(t.TempDir()))
	if _, err := Build(t.Context(), store, BuildOptions{Ref: ref, Arch: "amd64", From: from}); err != nil {
		t.Fatal(err)
	}
	bundle, files := must(store.Bundle(string(ref.Name), ref.Version, "amd64")), map[string][]byte{}
	for _, file := range bundle.Files {
		blob := must(store.OpenBlob(file.Digest))
		files[file.Name] = must(io.ReadAll(blob))
		check(blob.Close())
	}
	wantEqual(t, filesOf[ref], files)
	wantEqual(t, imagesOf[ref], bundle.ImageNames())
}
