//go:build linux

package kubetest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-k8s/slipway/internal/kube"
)

// Shared is the path of other people's test files, beside the checkout. The test is skipped if they are absent.
func Shared(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "../shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("this test reads ../shared/%s: %v", name, err)
	}
	return path
}

// InstallCRDs applies the CRDs in the files that match a pattern, and waits until they are served.
func InstallCRDs(t *testing.T, api *kube.Client, pattern string) {
	t.Helper()
	files, err := filepath.Glob(pattern)
	if len(files) == 0 {
		t.Fatal(errors.Join(errors.New("no file matches "+pattern), err))
	}
	var kinds []schema.GroupKind
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		for _, crd := range Apply(t, api, string(text)) {
			group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
			kinds = append(kinds, schema.GroupKind{Group: group, Kind: kind})
		}
	}
	must(t, startUp.For(t.Context(), "the CRDs", func(context.Context) error {
		mapper := api.Mapper()
		for _, kind := range kinds {
			if _, err := mapper.RESTMapping(kind); err != nil {
				return err
			}
		}
		return nil
	}))
}

// Apply applies YAML documents.
func Apply(t *testing.T, api *kube.Client, text string) kube.Manifest {
	t.Helper()
	manifest, err := kube.ParseManifest([]byte(text))
	must(t, err)
	must(t, api.ApplyManifest(t.Context(), manifest))
	return manifest
}
