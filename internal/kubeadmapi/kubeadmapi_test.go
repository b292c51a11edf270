package kubeadmapi_test

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
)

func rewritten[T any](t *testing.T, document string) string {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(document), &value); err != nil {
		t.Fatal(err)
	}
	out, err := yaml.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestOnlyWhatWasSetIsWritten(t *testing.T) {
	for document, rewrite := range map[string]func(*testing.T, string) string{
		"kind: InitConfiguration\n":                      rewritten[kubeadmapi.InitConfiguration],
		"kind: ClusterConfiguration\n":                   rewritten[kubeadmapi.ClusterConfiguration],
		"kind: JoinConfiguration\n":                      rewritten[kubeadmapi.JoinConfiguration],
		"nodeRegistration:\n  taints: []\n":              rewritten[kubeadmapi.InitConfiguration],
		"nodeRegistration:\n  name: a\n":                 rewritten[kubeadmapi.InitConfiguration],
		"controlPlane: {}\n":                             rewritten[kubeadmapi.JoinConfiguration],
		"etcd:\n  local:\n    imageTag: \"3.6\"\n":       rewritten[kubeadmapi.ClusterConfiguration],
		"apiServer:\n  extraEnvs:\n  - name: NO_PROXY\n": rewritten[kubeadmapi.ClusterConfiguration],
	} {
		if got := rewrite(t, document); got != document {
			t.Errorf("%q came back as %q", document, got)
		}
	}
}

func TestOverlayMergesMappingsAndReplacesTheRest(t *testing.T) {
	got, err := kubeadmapi.Overlay(
		[]byte("a: {b: 1, c: {d: 2, e: [1, 2]}}\nf: true\ng: {h: 1}\nbig: 5000000000"),
		nil,
		[]byte("a: {c: {e: [3]}}\nf: false\ng: \"0123\""),
	)
	const want = "a:\n  b: 1\n  c:\n    d: 2\n    e:\n    - 3\nbig: 5000000000\nf: false\ng: \"0123\"\n"
	if err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestOverlayRefusesWhatIsNotAMapping(t *testing.T) {
	for _, layer := range []string{"[1]", "text", "a: ["} {
		if got, err := kubeadmapi.Overlay([]byte("a: 1"), []byte(layer)); err == nil {
			t.Errorf("%q gave %q", layer, got)
		}
	}
}
