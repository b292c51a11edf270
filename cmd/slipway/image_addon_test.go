package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/state"
)

func runImageAddon(t *testing.T, args ...string) ([]byte, error) {
	t.Setenv(state.HomeVariable, t.TempDir())
	var out bytes.Buffer
	cmd := newImageCommand()
	cmd.SetArgs(append([]string{"addon"}, args...))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(t.Context())
	return out.Bytes(), err
}

func TestImageAddonBuildsAProvidersDefaultVersion(t *testing.T) {
	const app = "example.test/app:1"
	dir := t.TempDir()
	container, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "arm64"})
	if err == nil {
		err = errors.Join(os.Mkdir(filepath.Join(dir, "images"), 0o700),
			tarball.WriteToFile(filepath.Join(dir, "images", "app.tar"), name.MustParseReference(app), container),
			os.WriteFile(filepath.Join(dir, "manifest.yaml"), []byte("kind: Pod\nspec: {containers: [{image: '"+app+"'}]}"), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	out, err := runImageAddon(t, "local", "--arch", "arm64", "--from", dir, "-o", "json")
	var got image.Bundle
	if err := errors.Join(err, json.Unmarshal(out, &got)); err != nil {
		t.Fatal(err)
	}
	if got.Name != "local-path" || got.Version != addon.DefaultVersions[addon.LocalPath] || got.Arch != "arm64" || !slices.Equal(got.ImageNames(), []string{app}) {
		t.Errorf("got %s", out)
	}
}

func TestImageAddonExplainsWhatItCannotBuild(t *testing.T) {
	for want, args := range map[string][]string{
		"use one of cloudnative-pg, local-path, longhorn, rook": {"nfs"},
		"write it as X.Y.Z":                 {"longhorn", "1.12"},
		"rook-ceph-1.21.0.tgz":              {"ceph", "v1.21.0"},
		"cannot build cloudnative-pg 1.2.3": {"postgres", "1.2.3"},
		"use amd64 or arm64":                {"rook", "--arch", "s390x"},
	} {
		if _, err := runImageAddon(t, append(args, "--from", t.TempDir())...); !errors.Is(err, fault.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want bad input with %q", args, err, want)
		}
	}
}
