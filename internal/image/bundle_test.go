package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/slipway-k8s/slipway/internal/fault"
)

func bundleOf(images ...string) BundleOptions {
	return BundleOptions{Name: "app", Version: "1.2.3", Arch: "amd64", Gather: func(context.Context) (BundleInputs, error) {
		return BundleInputs{Files: map[string][]byte{"manifest.yaml": []byte("kind: Pod")}, Images: images, Check: func([]string) error { return nil }}, nil
	}}
}

func bundleFrom(t *testing.T, archives ...[]byte) BundleOptions {
	options := bundleOf()
	options.From = t.TempDir()
	for i, archive := range archives {
		writeFile(filepath.Join(options.From, "images", fmt.Sprint(i, ".tar")), archive)
	}
	return options
}

func newBundleMirror(t *testing.T) *mirror {
	m := newMirror(t)
	t.Setenv(BundleRegistryVariable, m.sources.Registry)
	return m
}

func mustBundle(t *testing.T, store *Store, options BundleOptions) *Bundle {
	t.Helper()
	bundle, err := store.BuildBundle(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return bundle
}

// served reads an image back with go-containerregistry, from the blobs that the bundle names for it and no others.
func served(t *testing.T, store *Store, image BundleImage) v1.Image {
	t.Helper()
	dir := t.TempDir()
	for _, blob := range append(image.Parts, image.Manifest) {
		file := must(store.OpenBlob(blob.Digest))
		content := must(io.ReadAll(file))
		check(file.Close())
		wantEqual(t, blob.Size, int64(len(content)))
		writeFile(filepath.Join(dir, blobPath(must(v1.NewHash(blob.Digest)))), content)
	}
	writeFile(filepath.Join(dir, "index.json"), fmt.Appendf(nil, `{"manifests": [{"mediaType": %q, "digest": %q}]}`, image.MediaType, image.Manifest.Digest))
	return must(must(layout.ImageIndexFromPath(dir)).Image(must(v1.NewHash(image.Manifest.Digest))))
}

func wantBundleRejected(t *testing.T, options BundleOptions, phrase string) {
	t.Helper()
	store := newStore(t)
	mustBundle(t, store, bundleFrom(t))
	before := storeContents(store)
	if _, err := store.BuildBundle(t.Context(), options); !errors.Is(err, fault.ErrBadInput) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want bad input with %q", err, phrase)
	}
	wantEqual(t, before, storeContents(store))
}

func layerURL(repository string, layer v1.Layer) string {
	return "/v2/k8s/" + repository + "/blobs/" + must(layer.Digest()).String()
}

func TestPulledImagesKeepTheirDigestsForEachArchitecture(t *testing.T) {
	m, store := newBundleMirror(t), newStore(t)
	const app = "example.test/team/app:v1"
	images := map[string]v1.Image{"amd64": randomContainer("amd64"), "arm64": randomContainer("arm64")}
	check(remote.WriteIndex(m.tag(app), multiArch(images["amd64"], images["arm64"])))
	kubernetes := mustBuild(t, store, fromDir(programDirectory(t, "amd64")))

	built := map[string]*Bundle{}
	for arch := range images {
		if _, err := store.Bundle("app", "1.2.3", arch); !errors.Is(err, ErrNotFound) {
			t.Errorf("before the build: got %v", err)
		}
		options := bundleOf(app, app)
		options.Arch = arch
		built[arch] = mustBundle(t, store, options)
		wantEqual(t, built[arch].Digest, mustBundle(t, newStore(t), options).Digest)
	}
	for arch, want := range images {
		bundle := must(store.Bundle("app", "1.2.3", arch))
		wantEqual(t, built[arch], bundle)
		wantEqual(t, []string{app}, bundle.ImageNames())
		wantEqual(t, must(want.Digest()).String(), bundle.Images[0].Manifest.Digest)
		wantEqual(t, string(must(want.MediaType())), bundle.Images[0].MediaType)
		check(validate.Image(served(t, store, bundle.Images[0])))
	}
	wantEqual(t, kubernetes, must(store.Kubernetes(testVersion, "amd64")))
}

func TestSharedLayersAreDownloadedOnce(t *testing.T) {
	m, store := newBundleMirror(t), newStore(t)
	base := randomContainer("amd64")
	names := []string{"example.test/app:a", "example.test/app:b", "example.test/app:c"}
	for _, name := range names {
		check(remote.Write(m.tag(name), must(mutate.AppendLayers(base, must(random.Layer(100, types.DockerLayer))))))
	}
	shared, downloads := must(base.Layers())[0], make(chan bool, 10)
	m.handle(layerURL("example.test/app", shared), func(w http.ResponseWriter, _ *http.Request) {
		downloads <- true
		_, _ = io.Copy(w, must(shared.Compressed()))
	})

	first := mustBundle(t, store, bundleOf(names[:2]...))
	const files, manifests, configs, layers = 1, 2, 2, 4
	wantEqual(t, files+manifests+configs+layers, len(first.Blobs()))
	other := bundleOf(names[2])
	other.Name = "other"
	check(validate.Image(served(t, store, mustBundle(t, store, other).Images[0])))
	wantEqual(t, 1, len(downloads))

	writeFile(filepath.Join(store.dir, blobPath(must(shared.Digest()))), make([]byte, must(shared.Size())))
	check(validate.Image(served(t, store, mustBundle(t, store, other).Images[0])))
	wantEqual(t, 2, len(downloads))
}

func TestADigestInANameIsKeptOrRefused(t *testing.T) {
	m, app := newBundleMirror(t), randomContainer("amd64")
	index := multiArch(app)
	check(remote.WriteIndex(m.tag("example.test/app:v1"), index))
	own, ofIndex := "example.test/app@"+must(app.Digest()).String(), "example.test/app@"+must(index.Digest()).String()

	for _, options := range []BundleOptions{bundleOf(own), bundleFrom(t, tarOf(ociArchive(t, app, own)))} {
		image := mustBundle(t, newStore(t), options).Images[0]
		wantEqual(t, own, image.Name)
		wantEqual(t, must(app.Digest()).String(), image.Manifest.Digest)
	}
	for _, options := range []BundleOptions{bundleOf(ofIndex), bundleFrom(t, tarOf(ociArchive(t, index, ofIndex)))} {
		wantBundleRejected(t, options, "cannot keep that digest, since the image for linux/amd64 has "+must(app.Digest()).String())
	}
}

func TestBadPullsAreRejected(t *testing.T) {
	m, app := newBundleMirror(t), randomContainer("amd64")
	check(remote.Write(m.tag("example.test/corrupt:v1"), app))
	layer := must(app.Layers())[1]
	m.serve(layerURL("example.test/corrupt", layer), make([]byte, must(layer.Size())))
	check(remote.Write(m.tag("example.test/arm:v1"), randomContainer("arm64")))

	wantBundleRejected(t, bundleOf("example.test/corrupt:v1"), "example.test/corrupt:v1: layer "+must(layer.Digest()).String())
	wantBundleRejected(t, bundleOf("example.test/arm:v1"), "linux/arm64, not linux/amd64")
	wantBundleRejected(t, bundleOf("example.test/absent:v1"), "example.test/absent:v1")
	t.Setenv(BundleRegistryVariable, "http://user:secret@"+strings.TrimPrefix(m.sources.Registry, "http://"))
	wantBundleRejected(t, bundleOf("example.test/arm:v1"), "amd64: "+BundleRegistryVariable+" must have the form")
}

func TestWithNoMirrorAnImageComesFromItsOwnRegistry(t *testing.T) {
	m, app := newMirror(t), randomContainer("amd64")
	t.Setenv(BundleRegistryVariable, "")
	tag := m.tag("app:v1")
	check(remote.Write(tag, app))
	image := mustBundle(t, newStore(t), bundleOf(tag.Name())).Images[0]
	wantEqual(t, must(app.Digest()).String(), image.Manifest.Digest)

	hub := must(Sources{Registry: "docker.io"}.reference("library/busybox:latest"))
	wantEqual(t, name.DefaultRegistry, hub.Context().RegistryStr())
}

func TestArchivesBecomeServableImages(t *testing.T) {
	app := randomContainer("amd64")
	plain := must(mutate.AppendLayers(app, static.NewLayer(tarOf(map[string][]byte{"file": []byte("text")}), types.OCIUncompressedLayer)))
	options := bundleFrom(t, dockerArchive(app, "a:1"), tarOf(classicDockerArchive(app, "b:1")),
		tarOf(ociArchive(t, multiArch(randomContainer("arm64"), app), "c:1")), tarOf(ociArchive(t, plain, "d:1")))
	store := newStore(t)
	bundle := mustBundle(t, store, options)

	const hub = "docker.io/library/"
	wantEqual(t, []string{hub + "a:1", hub + "b:1", hub + "c:1", hub + "d:1"}, bundle.ImageNames())
	for i, want := range []v1.Image{app, app, app, plain} {
		got := served(t, store, bundle.Images[i])
		wantEqual(t, must(want.ConfigName()), must(got.ConfigName()))
		check(verifyDiffIDs(t.Context(), got))
		if isOCI := i >= 2; isOCI {
			wantEqual(t, must(want.Digest()), must(got.Digest()))
		} else {
			layer := must(got.Layers())[0]
			wantEqual(t, types.OCILayerZStd, must(layer.MediaType()))
			wantEqual(t, true, bytes.HasPrefix(must(io.ReadAll(must(layer.Compressed()))), []byte("\x28\xb5\x2f\xfd")))
		}
	}
	wantEqual(t, bundle.Digest, mustBundle(t, newStore(t), options).Digest)
}

func TestBadBundleArchivesAreRejected(t *testing.T) {
	app := randomContainer("amd64")
	incomplete, corrupt := ociArchive(t, app, "app:1"), classicDockerArchive(app, "app:1")
	delete(incomplete, blobPath(must(must(app.Layers())[0].Digest())))
	corrupt["1/layer.tar"][600]++

	wantBundleRejected(t, bundleFrom(t, tarOf(incomplete)), "app:1: layer")
	wantBundleRejected(t, bundleFrom(t, tarOf(corrupt)), "corrupt")
	wantBundleRejected(t, bundleFrom(t, dockerArchive(randomContainer("arm64"), "app:1")), "linux/arm64, not linux/amd64")
	wantBundleRejected(t, bundleFrom(t, dockerArchive(app, "app:1"), dockerArchive(app, "app:1")), "1.tar: there is another docker.io/library/app:1")
}

func TestABundleIsPackedAgainOnlyIfChangedOrDamaged(t *testing.T) {
	store, options := newStore(t), bundleFrom(t, dockerArchive(randomContainer("amd64"), "app:1"))
	build := func() (bundle *Bundle, packed bool) {
		options.Progress = func(string, int64, int64) { packed = true }
		bundle = mustBundle(t, store, options)
		return bundle, packed
	}
	first, _ := build()
	again, packed := build()
	wantEqual(t, first, again)
	wantEqual(t, false, packed)

	check(os.Remove(filepath.Join(store.dir, blobPath(must(v1.NewHash(first.Images[0].Parts[1].Digest))))))
	if _, err := store.Bundle("app", "1.2.3", "amd64"); !errors.Is(err, ErrNotFound) {
		t.Errorf("with a lost blob: got %v", err)
	}
	repaired, packed := build()
	wantEqual(t, true, packed)
	wantEqual(t, repaired, must(store.Bundle("app", "1.2.3", "amd64")))

	writeFile(filepath.Join(options.From, "images", "0.tar"), dockerArchive(randomContainer("amd64"), "app:2"))
	changed, _ := build()
	wantEqual(t, []string{"docker.io/library/app:2"}, changed.ImageNames())
	wantEqual(t, 1, len(must(store.readIndex())))
}
