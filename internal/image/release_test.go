package image

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/fault"
)

func TestReferencesAreOursForeignOrBad(t *testing.T) {
	for ref, want := range map[string]error{
		"kubernetes:v1.31.0":          nil,
		"kubernetes:v1.37.12":         nil,
		"labring/kubernetes:v1.34.3":  ErrNotKubernetes,
		"kubernetes:5000/app:v1":      ErrNotKubernetes,
		"kubernetes-docker:v1.34.3":   ErrNotKubernetes,
		"":                            ErrNotKubernetes,
		"kubernetes":                  fault.ErrBadInput,
		"kubernetes:latest":           fault.ErrBadInput,
		"kubernetes:1.34.3":           fault.ErrBadInput,
		"kubernetes:v1.34":            fault.ErrBadInput,
		"kubernetes:v1.34.03":         fault.ErrBadInput,
		"kubernetes:v1.34.3\n":        fault.ErrBadInput,
		"kubernetes:v1.35.0-rc.1":     fault.ErrBadInput,
		"kubernetes:v1.30.9":          fault.ErrBadInput,
		"kubernetes:v1.38.0":          fault.ErrBadInput,
		"kubernetes:v1.34.3@sha256:0": fault.ErrBadInput,
	} {
		version, err := KubernetesVersion(ref)
		if !errors.Is(err, want) || (err == nil && "kubernetes:"+version != ref) {
			t.Errorf("%q: got %q, %v; want error %v", ref, version, err, want)
		}
	}
}

func TestUnsupportedVersionErrorNamesTheSupportedRange(t *testing.T) {
	minors := slices.Sorted(maps.Keys(companionsByMinor))
	_, err := KubernetesVersion("kubernetes:v1.25.0")
	if want := minors[0] + " to " + minors[len(minors)-1]; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want it to say %s", err, want)
	}
}

func TestLabRunsTheContainerdThatUsersGet(t *testing.T) {
	pins := string(must(os.ReadFile("../../hack/lab-image/tools/go.mod")))
	if want := "github.com/containerd/containerd/v2 v" + must(findRelease(testVersion)).containerd + " "; !strings.Contains(pins, want) {
		t.Errorf("the lab's go.mod lacks %q", want)
	}
}
