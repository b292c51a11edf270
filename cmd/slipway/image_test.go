package main

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/state"
)

func TestImageKubernetesExplainsWhatItCannotBuild(t *testing.T) {
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The others wait, so that the error is always the Kubernetes source's.
		if !strings.Contains(r.URL.Path, "/bin/linux/") {
			<-r.Context().Done()
		}
		http.NotFound(w, r)
	}))
	defer mirror.Close()
	t.Setenv(state.HomeVariable, t.TempDir())
	for _, setting := range new(image.Sources).Settings() {
		t.Setenv(setting.Variable, mirror.URL+"/variable")
	}
	for want, args := range map[string][]string{
		"/variable/v1.34.3/bin/linux/arm64/": {"kubernetes:v1.34.3", "--arch", "arm64"},
		"/flag/v1.34.3/bin/linux/":           {"v1.34.3", "--kubernetes-url", mirror.URL + "/flag"},
		"missing: containerd,":               {"v1.34.3", "--from", t.TempDir()},
		"--from needs a directory":           {"v1.34.3", "--from", ""},
		"such as v1.34.3":                    {"1.34"},
	} {
		cmd := newImageCommand()
		cmd.SetArgs(append([]string{"kubernetes"}, args...))
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		if err := cmd.ExecuteContext(t.Context()); !errors.Is(err, fault.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want bad input with %q", args, err, want)
		}
	}
}
