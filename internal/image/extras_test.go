package image

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func dockerArchive(image v1.Image, tag string) []byte {
	var data bytes.Buffer
	check(tarball.Write(must(name.NewTag(tag)), image, &data))
	return data.Bytes()
}

// classicDockerArchive has uncompressed layers, as `docker save` wrote them before version 25.
func classicDockerArchive(image v1.Image, tag string) map[string][]byte {
	files := map[string][]byte{
		"manifest.json": fmt.Appendf(nil, `[{"Config": "c.json", "RepoTags": [%q], "Layers": ["0/layer.tar", "1/layer.tar"]}]`, tag),
		"c.json":        must(image.RawConfigFile()),
	}
	for i, layer := range must(image.Layers()) {
		files[fmt.Sprint(i, "/layer.tar")] = must(io.ReadAll(must(layer.Uncompressed())))
	}
	return files
}

func multiArch(images ...v1.Image) v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: must(image.ConfigFile()).Platform()}})
	}
	return index
}

func ociArchive(t *testing.T, content mutate.Appendable, name string) map[string][]byte {
	dir := t.TempDir()
	must(layout.Write(dir, mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: content, Descriptor: v1.Descriptor{Annotations: map[string]string{refNameAnnotation: name}}})))
	return readTree(dir)
}

func withArchive(t *testing.T, archive []byte) BuildOptions {
	dir := programDirectory(t, "amd64")
	writeFile(filepath.Join(dir, "images", "app.tar"), archive)
	writeFile(filepath.Join(dir, "images", "._app.tar"), []byte("Finder's notes"))
	writeFile(filepath.Join(dir, "images", "README"), []byte("our images"))
	return fromDir(dir)
}

func TestArchivesBecomeContainerImagesForAllHosts(t *testing.T) {
	app := randomContainer("amd64")
	for want, archive := range map[string][]byte{
		"docker.io/library/busybox:1":    dockerArchive(app, "busybox:1"),
		"docker.io/team/app:latest":      tarOf(classicDockerArchive(app, "team/app:latest")),
		"example.test:5000/app:v2":       tarOf(ociArchive(t, app, "example.test:5000/app:v2")),
		"docker.io/library/multiarch:v3": tarOf(ociArchive(t, multiArch(randomContainer("arm64"), app), "docker.io/library/multiarch:v3")),
	} {
		store := newStore(t)
		image := mustBuild(t, store, withArchive(t, archive))
		layer := image.Layers[len(image.Layers)-1]
		if len(image.Layers) != 10 || layer.ContainerImage != want || layer.MastersOnly || layer.Kind != KindContainer {
			t.Fatalf("%s: got %+v", want, image.Layers)
		}
		container, importedAs := layerContainer(t, store, image, layer.Name)
		wantEqual(t, want, importedAs)
		wantEqual(t, must(app.ConfigName()), must(container.ConfigName()))
		if err := validate.Image(container); err != nil {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestBadArchivesAreRejected(t *testing.T) {
	app := randomContainer("amd64")
	whole := dockerArchive(app, "app:1")
	layerPath := blobPath(must(must(app.Layers())[0].Digest()))
	corruptOCI, incompleteOCI := ociArchive(t, app, "app:1"), ociArchive(t, app, "app:1")
	corruptOCI[layerPath][100]++
	delete(incompleteOCI, layerPath)
	corruptDocker := classicDockerArchive(app, "app:1")
	corruptDocker["1/layer.tar"][600]++

	for _, c := range []struct {
		archive []byte
		phrases []string
	}{
		{nil, []string{"app.tar", "not an OCI or Docker image archive"}},
		{slices.Repeat([]byte("text"), 500), []string{"app.tar", "not a whole tar archive"}},
		{whole[:len(whole)/2], []string{"app.tar"}},
		{tarOf(corruptOCI), []string{"app.tar", "corrupt"}},
		{tarOf(corruptDocker), []string{"app.tar", "corrupt"}},
		{tarOf(incompleteOCI), []string{"app:1", filepath.Base(layerPath)}},
		{tarOf(ociArchive(t, app, "latest")), []string{"no image with a name"}},
		{dockerArchive(randomContainer("arm64"), "app:1"), []string{"app:1", "linux/arm64, not linux/amd64"}},
		{tarOf(ociArchive(t, multiArch(randomContainer("arm64")), "app:1")), []string{"no image for linux/amd64"}},
		{dockerArchive(app, "registry.k8s.io/pause:3.10.1"), []string{"already has a registry.k8s.io/pause:3.10.1"}},
	} {
		_ = wantRejected(t, withArchive(t, c.archive), c.phrases...)
	}
}
