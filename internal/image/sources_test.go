package image

import (
	"errors"
	"net/http"
	"strings"
	"testing"
)

func TestVariablesReplaceSingleSources(t *testing.T) {
	for _, setting := range new(Sources).Settings() {
		t.Setenv(setting.Variable, "")
	}
	t.Setenv("SLIPWAY_RUNC_URL", "http://127.0.0.1/runc")
	sources := SourcesFromEnv()
	var addresses []string
	for _, a := range sources.assets(must(findRelease(testVersion)), "arm64")[2:] {
		addresses = append(addresses, a.dir+a.checksumFile)
	}
	wantEqual(t, []string{
		"https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubectl.sha256",
		"https://github.com/containerd/containerd/releases/download/v2.2.10/containerd-static-2.2.10-linux-arm64.tar.gz.sha256sum",
		"http://127.0.0.1/runc/v1.3.6/runc.sha256sum",
		"https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-arm64-v1.9.1.tgz.sha256",
		"https://github.com/kubernetes-sigs/cri-tools/releases/download/v1.34.0/crictl-v1.34.0-linux-arm64.tar.gz.sha256",
	}, addresses)
	wantEqual(t, "registry.k8s.io/pause:3.10", must(sources.reference("pause:3.10")).Name())
}

func TestRegistryWithoutAHostDoesNotMeanDockerHub(t *testing.T) {
	for _, registry := range []string{"", "mirror", "mirror/k8s", "http://"} {
		if ref, err := (Sources{Registry: registry}).reference("pause:3.10"); err == nil {
			t.Errorf("%q gives %s", registry, ref.Name())
		}
	}
}

func TestProbeTellsAMissingReleaseFromABrokenSource(t *testing.T) {
	m := newMirror(t)
	if err := m.sources.Probe(t.Context(), testVersion); err != nil {
		t.Error(err)
	}
	if err := m.sources.Probe(t.Context(), "v1.34.99"); !errors.Is(err, ErrNoSuchRelease) {
		t.Errorf("got %v, want ErrNoSuchRelease", err)
	}
	for phrase, handler := range map[string]http.HandlerFunc{
		"503":        func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"no SHA-256": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>Sign in</html>")) },
		"no answer":  func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		m.handle("/release/v1.34.3/bin/linux/amd64/kubeadm.sha256", handler)
		err := m.sources.Probe(t.Context(), testVersion)
		if err == nil || errors.Is(err, ErrNoSuchRelease) || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
}
