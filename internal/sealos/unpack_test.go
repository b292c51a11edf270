package sealos

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-k8s/slipway/internal/distribution"
	"github.com/slipway-k8s/slipway/internal/fault"
)

func TestLaterLayersReplaceAndHideEarlierFiles(t *testing.T) {
	s := newShop(t)
	unpacked := must(s.unpack(
		layer("./etc/a=old", "etc/gone=x", "charts/old/values=x", "bin/tool=\xff\xfe"),
		layer("etc/a=new", "etc/.wh.gone=", "charts/new=kept", "charts/.wh..wh..opq=", "etc/same=>etc/a", "etc/link->/usr/bin")))
	files := s.filesOf(unpacked)
	want := map[string][]byte{"etc/a": []byte("new"), "etc/same": []byte("new"), "charts/new": []byte("kept")}
	if diff := cmp.Diff(want, files.text); diff != "" || files.kinds["bin/tool"] != tar.TypeReg || files.kinds["etc/link"] != tar.TypeSymlink {
		t.Errorf("kinds %v\n%s", files.kinds, diff)
	}
}

func TestALayerThatLeavesItsRootIsRefusedAndWritesNothing(t *testing.T) {
	var endless bytes.Buffer
	must(0, tar.NewWriter(&endless).WriteHeader(&tar.Header{Name: "huge", Size: maxBytes + 1}))
	s := newShop(t)
	victim := filepath.Join(s.dir, "victim")
	must(0, os.WriteFile(victim, []byte("mine"), 0o600))
	for name, test := range map[string]struct {
		layers [][]byte
		want   string
	}{
		"dots":                      {[][]byte{layer("a/../../../../victim=x")}, "leaves the image's root"},
		"an absolute path":          {[][]byte{layer(victim + "=x")}, "leaves the image's root"},
		"an absolute link":          {[][]byte{layer("out->"+s.dir, "out/victim=x")}, "escapes"},
		"a link of another layer":   {[][]byte{layer("out->../../.."), layer("out/victim=x")}, "escapes"},
		"a whiteout through a link": {[][]byte{layer("out->"+s.dir, "out/.wh.victim=")}, "escapes"},
		"a hard link":               {[][]byte{layer("copy=>../../../victim")}, "escapes"},
		"too many bytes":            {[][]byte{endless.Bytes()}, "expands to more than 64 GiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := s.unpack(test.layers...)
			wantError(t, err, test.want)
			outside, stored := must(os.ReadDir(s.dir)), must(os.ReadDir(s.dir+"/store/blobs/sha256"))
			if !errors.Is(err, fault.ErrBadInput) || len(outside) != 2 || len(stored) != 0 || string(must(os.ReadFile(victim))) != "mine" {
				t.Errorf("%v left %v and %v", err, outside, stored)
			}
		})
	}
}

func TestTheRegistryDirectoryBecomesVerifiedBlobs(t *testing.T) {
	digestOf := func(text string) string {
		digest, _, _ := v1.SHA256(strings.NewReader(text))
		return digest.String()
	}
	manifest := fmt.Sprintf(`{"config": {"digest": %q}, "layers": [{"digest": %q}]}`, digestOf("{}"), digestOf("layer"))
	list := fmt.Sprintf(`{"manifests": [{"digest": %q}]}`, digestOf(manifest))
	var entries []string
	for _, blob := range []string{"{}", manifest, list, "layer"} {
		entries = append(entries, "registry/"+distribution.BlobData(digestOf(blob))+"="+blob)
	}
	for _, link := range append(distribution.Links("calico/node", "v3", digestOf(list), nil), distribution.Links("calico/node", "", digestOf(manifest), nil)...) {
		entries = append(entries, "registry/"+link.Path+"="+link.Digest)
	}
	unpacked, files := imageWith(t, entries...)
	var got []string
	for _, held := range unpacked.Content.Images {
		got = append(got, fmt.Sprintf("%s %s %d", held.Name, held.MediaType, len(held.Parts)))
	}
	want := []string{"calico/node@" + digestOf(manifest) + " application/vnd.oci.image.manifest.v1+json 2", "calico/node:v3 application/vnd.oci.image.index.v1+json 0"}
	if diff := cmp.Diff(want, got); diff != "" || len(files.kinds) != 0 {
		t.Errorf("workers would get %v\n%s", files.kinds, diff)
	}
	entries[3] += " altered"
	_, err := newShop(t).unpack(layer(entries...))
	wantError(t, err, "is corrupt")
}

func TestLabelsOldAndNew(t *testing.T) {
	type labels = map[string]string
	for want, given := range map[string]labels{
		"application ":   nil,
		"patch ":         {"sealos.io.type": "patch"},
		"rootfs v1.23.8": {"sealos.io.type": "rootfs", "version": "v1.23.8"},
		"rootfs v1.22.0": {"apps.sealos.io/type": "Rootfs", "apps.sealos.io/version": "v1beta2", "version": "1.22.0"},
	} {
		if got := must(Describe("a", "amd64", v1.Config{Labels: given})); fmt.Sprint(got.Type, " ", got.Kubernetes) != want {
			t.Errorf("%v: got %+v", given, got)
		}
	}
	for want, given := range map[string]labels{
		"is a k3s image":           {"sealos.io.type": "rootfs", "sealos.io.distribution": "k3s", "version": "v1.27.1"},
		"k3s image, and":           {"sealos.io.type": "rootfs", "version": "v1.27.1+k3s1"},
		"its label `version` must": {"sealos.io.type": "rootfs"},
		"needs 1.22 or later":      {"sealos.io.type": "rootfs", "version": "v1.21.14"},
		"image format v2":          {"sealos.io.type": "rootfs", "sealos.io.version": "v2", "version": "v1.27.1"},
	} {
		_, err := Describe("a", "amd64", v1.Config{Labels: given})
		wantError(t, err, want)
	}
}
