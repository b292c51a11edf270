package image

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/slipway-k8s/slipway/internal/fault"
)

func TestUpstreamBuildTakesTheWantedArchitecture(t *testing.T) {
	m, store := newMirror(t), newStore(t)
	for _, arch := range []string{"arm64", "amd64"} {
		options := m.options()
		options.Arch = arch
		image := mustBuild(t, store, options)
		wantPrograms(t, store, image)
		for _, layer := range image.Layers[2:] {
			container, importedAs := layerContainer(t, store, image, layer.Name)
			wantEqual(t, layer.ContainerImage, importedAs)
			published := m.containers[strings.TrimPrefix(importedAs, "registry.k8s.io/")][arch]
			wantEqual(t, must(published.Digest()), must(container.Digest()))
			if err := validate.Image(container); err != nil {
				t.Errorf("%s: %v", layer.Name, err)
			}
		}
		wantEqual(t, image, mustBuild(t, newStore(t), options))
	}
	wantEqual(t, []string{"amd64", "arm64"}, must(store.Architectures(testVersion)))
}

func TestProgressFinishesEachNameOnce(t *testing.T) {
	options, finished := newMirror(t).options(), map[string][]int64{}
	options.Progress = func(name string, done, total int64) {
		if done == total {
			finished[name] = append(finished[name], total)
		}
	}
	mustBuild(t, newStore(t), options)
	wantEqual(t, []int64{int64(len(fakeProgram("kubelet", "amd64")))}, finished["kubelet"])
	wantEqual(t, 7+9, len(finished)) // downloads and layers
	for name, sizes := range finished {
		if len(sizes) != 1 || sizes[0] == 0 {
			t.Errorf("%s finished at %v", name, sizes)
		}
	}
}

func TestBadDownloadsAreRejected(t *testing.T) {
	var bomb bytes.Buffer
	check(tar.NewWriter(&bomb).WriteHeader(&tar.Header{Name: "bin/ctr", Size: 1 << 40}))
	etcdLayer := func(m *mirror) (string, v1.Descriptor) {
		layer := must(m.containers["etcd:3.6.5-0"]["amd64"].Manifest()).Layers[1]
		return "/v2/k8s/etcd/blobs/" + layer.Digest.String(), layer
	}
	for name, c := range map[string]struct {
		spoil   func(*mirror)
		phrases []string
	}{
		"corrupt program": {
			func(m *mirror) { m.serve(kubeletPath, fakeProgram("kubeleT", "amd64")) },
			[]string{kubeletPath, "corrupt"}},
		"corrupt archive": {
			func(m *mirror) { m.serve(containerdPath, []byte("junk")) },
			[]string{containerdPath, "corrupt"}},
		"truncated": {
			func(m *mirror) {
				m.handle(kubeletPath, func(w http.ResponseWriter, _ *http.Request) { sendPart(w, 100) })
			},
			[]string{kubeletPath, "cut short"}},
		"oversized": {
			func(m *mirror) {
				m.handle(kubeletPath, func(w http.ResponseWriter, _ *http.Request) { sendPart(w, 2<<30) })
			},
			[]string{kubeletPath, "limit of 1.0 GiB"}},
		"missing file": {
			func(m *mirror) { m.handle(containerdPath, http.NotFound) },
			[]string{containerdPath, "404"}},
		"missing checksum file": {
			func(m *mirror) { m.handle(runcSumsPath, http.NotFound) },
			[]string{runcSumsPath, "404"}},
		"checksum of another file": {
			func(m *mirror) { m.serve(runcSumsPath, []byte(strings.Repeat("0", 64)+"  runc.arm64\n")) },
			[]string{"no SHA-256 checksum for runc.amd64"}},
		"endless checksum file": {
			func(m *mirror) { m.serve(runcSumsPath, make([]byte, 1<<20)) },
			[]string{"limit of 64 KiB"}},
		"archive without a program": {
			func(m *mirror) {
				m.publishListed(containerdPath, ".sha256sum", programArchive("amd64", "bin/containerd"))
			},
			[]string{"lacks bin/containerd-shim-runc-v2, bin/ctr"}},
		"archive that expands too far": {
			func(m *mirror) { m.publishListed(containerdPath, ".sha256sum", gzipped(bomb.Bytes())) },
			[]string{"more than 1.0 GiB"}},
		"program for another architecture": {
			func(m *mirror) { m.publishBare(kubeletPath, fakeProgram("kubelet", "arm64")) },
			[]string{"kubelet is built for arm64, not amd64"}},
		"missing container image": {
			func(m *mirror) { m.handle("/v2/k8s/etcd/manifests/3.6.5-0", http.NotFound) },
			[]string{"registry.k8s.io/etcd:3.6.5-0", "404"}},
		"container image for another architecture": {
			func(m *mirror) { check(remote.Write(m.tag("pause:3.10.1"), randomContainer("arm64"))) },
			[]string{"pause:3.10.1", "linux/arm64, not linux/amd64"}},
		"corrupt container layer": {
			func(m *mirror) { file, layer := etcdLayer(m); m.serve(file, make([]byte, layer.Size)) },
			[]string{"etcd:3.6.5-0", "checksum"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t)
			c.spoil(m)
			_ = wantRejected(t, m.options(), c.phrases...)
		})
	}
}

func TestStalledDownloadTimesOut(t *testing.T) {
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	stopsPartWay := func(w http.ResponseWriter, r *http.Request) { sendPart(w, 100); silent(w, r) }
	for file, handler := range map[string]http.HandlerFunc{
		kubeletPath + ".sha256":          silent,
		kubeletPath:                      stopsPartWay,
		"/v2/k8s/etcd/manifests/3.6.5-0": stopsPartWay,
	} {
		m := newMirror(t)
		m.handle(file, handler)
		m.sources.StallTimeout = 300 * time.Millisecond
		_ = wantRejected(t, m.options(), "stalled")
	}
}

func TestCancelledBuildIsNotBadInputAndLeavesNothing(t *testing.T) {
	m, store := newMirror(t), newStore(t)
	before := storeContents(store)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m.handle(kubeletPath, func(w http.ResponseWriter, r *http.Request) { sendPart(w, 100); cancel(); <-r.Context().Done() })
	if _, err := store.BuildKubernetes(ctx, m.options()); !errors.Is(err, context.Canceled) || errors.Is(err, fault.ErrBadInput) {
		t.Errorf("got %v", err)
	}
	wantEqual(t, before, storeContents(store))
}

func TestMirrorPasswordIsSentButNeverShown(t *testing.T) {
	m := newMirror(t)
	m.handle(kubeletPath, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "s3cret" {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	for _, c := range []struct{ base, phrase string }{
		{strings.Replace(m.sources.Kubernetes, "//", "//me:s3cret@", 1), "403"},
		{"ftp://me:s3cret@127.0.0.1", "SLIPWAY_KUBERNETES_URL"},
	} {
		m.sources.Kubernetes = c.base
		if err := wantRejected(t, m.options(), c.phrase); strings.Contains(err.Error(), "s3cret") {
			t.Error("the error shows the password")
		}
	}
}
