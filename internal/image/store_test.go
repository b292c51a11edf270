package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const childStoreVariable = "IMAGE_TEST_CHILD_STORE"

// TestMain lets a test run a build in a process that it can kill.
func TestMain(m *testing.M) {
	if dir := os.Getenv(childStoreVariable); dir != "" {
		must(must(OpenStore(dir)).BuildKubernetes(context.Background(), BuildOptions{Version: testVersion, Arch: "amd64", Sources: SourcesFromEnv()}))
		return
	}
	m.Run()
}

func TestLookupsFindOnlyWhatWasBuilt(t *testing.T) {
	store := newStore(t)
	built := mustBuild(t, store, fromDir(programDirectory(t, "amd64")))
	store = must(OpenStore(store.dir))
	wantEqual(t, built, must(store.Kubernetes(testVersion, "amd64")))
	wantEqual(t, nil, must(store.Architectures("v1.34.4")))
	_, otherArch := store.Kubernetes(testVersion, "arm64")
	_, otherVersion := store.Kubernetes("v1.34.4", "amd64")
	_, otherBlob := store.OpenBlob("sha256:" + strings.Repeat("0", 64))
	for _, err := range []error{otherArch, otherVersion, otherBlob} {
		if !errors.Is(err, ErrNotFound) {
			t.Errorf("got %v, want ErrNotFound", err)
		}
	}
	if _, err := store.OpenBlob("sha256:../../index.json"); err == nil {
		t.Error("a path was taken for a digest")
	}
}

func TestOtherToolsCanReadTheStore(t *testing.T) {
	store := newStore(t)
	built := mustBuild(t, store, fromDir(programDirectory(t, "amd64")))
	index := must(layout.ImageIndexFromPath(store.dir))
	entry := must(index.IndexManifest()).Manifests[0]
	wantEqual(t, "kubernetes:v1.34.3 "+built.Digest, entry.Annotations["org.opencontainers.image.ref.name"]+" "+entry.Digest.String())
	for i, layer := range must(must(index.Image(entry.Digest)).Layers()) {
		wantEqual(t, built.Layers[i].Digest, must(layer.Digest()).String())
		if err := validate.Layer(layer, validate.Fast); err != nil {
			t.Error(err)
		}
	}
}

func TestNewerOrDamagedStoreIsRefusedUntouched(t *testing.T) {
	for phrase, replacement := range map[string]string{"newer slipway": `format":"2"`, "damaged": `format"`} {
		store := newStore(t)
		index := filepath.Join(store.dir, "index.json")
		writeFile(index, bytes.Replace(must(os.ReadFile(index)), []byte(`format":"1"`), []byte(replacement), 1))
		before := storeContents(store)
		if _, err := OpenStore(store.dir); !errors.Is(err, fault.ErrBadInput) || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
		wantEqual(t, before, storeContents(store))
	}
}

func TestBuildingAgainRepairsDamagedBlobs(t *testing.T) {
	store, options := newStore(t), fromDir(programDirectory(t, "amd64"))
	built := mustBuild(t, store, options)
	intact := storeContents(store)
	for _, digest := range []string{built.Digest, built.Layers[3].Digest} {
		writeFile(filepath.Join(store.blobDir(), strings.TrimPrefix(digest, "sha256:")), []byte("{}"))
		// A lookup reads the manifest but no layer.
		if _, err := store.Kubernetes(testVersion, "amd64"); (err != nil) != (digest == built.Digest) {
			t.Errorf("with %s damaged, the lookup gives %v", digest, err)
		}
		mustBuild(t, store, options)
		wantEqual(t, intact, storeContents(store))
	}
}

func TestConcurrentBuildsAllLand(t *testing.T) {
	dir, from := t.TempDir(), programDirectory(t, "amd64")
	var group errgroup.Group
	for i := range 8 {
		group.Go(func() error {
			store, err := OpenStore(dir)
			if err == nil {
				_, err = store.BuildKubernetes(t.Context(), BuildOptions{Version: fmt.Sprint("v1.34.", i/2), Arch: "amd64", From: from})
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	store := must(OpenStore(dir))
	wantEqual(t, 4, len(must(store.readIndex())))
	for i := range 4 {
		for _, layer := range must(store.Kubernetes(fmt.Sprint("v1.34.", i), "amd64")).Layers {
			check(store.verifyBlob(layer.Digest))
		}
	}
}

func TestKilledBuildLeavesTheOldImageAndIsCleanedUp(t *testing.T) {
	m, store, options := newMirror(t), newStore(t), fromDir(programDirectory(t, "amd64"))
	old := mustBuild(t, store, options)
	before := storeContents(store)
	reached, exited := make(chan struct{}), make(chan error, 1)
	m.handle("/v2/k8s/kube-scheduler/manifests/v1.34.3", func(_ http.ResponseWriter, r *http.Request) {
		close(reached)
		<-r.Context().Done()
	})
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), childStoreVariable+"="+store.dir), os.Stderr
	for _, setting := range m.sources.Settings() {
		child.Env = append(child.Env, setting.Variable+"="+*setting.Value)
	}
	check(child.Start())
	go func() { exited <- child.Wait() }()
	select {
	case <-reached:
	case err := <-exited:
		t.Fatalf("the build ended early: %v", err)
	}

	mustBuild(t, store, options)
	wantEqual(t, 1, len(must(filepath.Glob(filepath.Join(store.dir, "staging-*"))))) // a live build's files stay
	check(child.Process.Kill())
	<-exited
	wantEqual(t, old, must(store.Kubernetes(testVersion, "amd64")))
	mustBuild(t, store, options)
	wantEqual(t, before, storeContents(store))
}
