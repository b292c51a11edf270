package image

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const testVersion = "v1.34.3"

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// fakeProgram is an ELF header and one segment that holds the name: enough to be told apart, not to be run.
func fakeProgram(name, arch string, sections ...elf.Section64) []byte {
	const headerSize, segmentSize, sectionSize = 64, 56, 64
	header := elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(elfMachines[arch]), Version: 1,
		Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 1,
	}
	if len(sections) > 0 {
		header.Shoff, header.Shentsize, header.Shnum = headerSize+segmentSize, sectionSize, uint16(len(sections))
	}
	data := must(binary.Append(nil, binary.LittleEndian, header))
	data = must(binary.Append(data, binary.LittleEndian,
		elf.Prog64{Type: uint32(elf.PT_LOAD), Off: uint64(headerSize + segmentSize + sectionSize*len(sections)), Filesz: uint64(len(name))}))
	data = must(binary.Append(data, binary.LittleEndian, sections))
	return append(data, name...)
}

func programDirectory(t *testing.T, arch string) string {
	dir := t.TempDir()
	for name := range strings.FieldsSeq(`kubeadm kubelet kubectl kube-apiserver kube-controller-manager kube-scheduler
		kube-proxy etcd coredns pause nft conntrack containerd containerd-shim-runc-v2 ctr runc crictl
		bridge host-local portmap loopback`) {
		writeFile(filepath.Join(dir, name), fakeProgram(name, arch))
	}
	return dir
}

func fromDir(dir string) BuildOptions {
	return BuildOptions{Version: testVersion, Arch: "amd64", From: dir}
}

func writeFile(path string, data []byte) {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, data, 0o755))
}

func newStore(t *testing.T) *Store { return must(OpenStore(t.TempDir())) }

func mustBuild(t *testing.T, store *Store, options BuildOptions) *Image {
	t.Helper()
	image, err := store.BuildKubernetes(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return image
}

func readTree(dir string) map[string][]byte {
	files := map[string][]byte{}
	check(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = must(os.ReadFile(filepath.Join(dir, name)))
		}
		return err
	}))
	return files
}

func storeContents(store *Store) map[string]string {
	sums := map[string]string{}
	for name, data := range readTree(store.dir) {
		sums[name] = fmt.Sprintf("%x", sha256.Sum256(data))
	}
	return sums
}

// wantRejected builds over an existing image, and expects bad input that changes no file of the store.
func wantRejected(t *testing.T, options BuildOptions, phrases ...string) error {
	t.Helper()
	store := newStore(t)
	mustBuild(t, store, fromDir(programDirectory(t, "amd64")))
	before := storeContents(store)
	_, err := store.BuildKubernetes(t.Context(), options)
	if !errors.Is(err, fault.ErrBadInput) {
		t.Fatalf("got %v, want bad input", err)
	}
	t.Log(err)
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error lacks %q", phrase)
		}
	}
	wantEqual(t, before, storeContents(store))
	return err
}

func wantEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func tarOf(files map[string][]byte) []byte {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		check(writeTarFile(archive, name, files[name]))
	}
	check(archive.Close())
	return data.Bytes()
}

type tarEntry struct {
	*tar.Header
	content []byte
}

func untar(r io.Reader) map[string]tarEntry {
	entries := map[string]tarEntry{}
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return entries
		}
		check(err)
		entries[header.Name] = tarEntry{header, must(io.ReadAll(archive))}
	}
}

func layerBytes(store *Store, image *Image, name string) []byte {
	layer := image.Layers[slices.IndexFunc(image.Layers, func(l Layer) bool { return l.Name == name })]
	file := must(store.OpenBlob(layer.Digest))
	defer file.Close()
	return must(io.ReadAll(file))
}

func layerFiles(store *Store, image *Image, name string) map[string]tarEntry {
	plain := must(zstd.NewReader(bytes.NewReader(layerBytes(store, image, name))))
	defer plain.Close()
	return untar(plain)
}

// layerContainer reads a container layer back with go-containerregistry, and gives the name containerd would import it under.
func layerContainer(t *testing.T, store *Store, image *Image, name string) (v1.Image, string) {
	dir := t.TempDir()
	for path, entry := range untar(bytes.NewReader(layerBytes(store, image, name))) {
		writeFile(filepath.Join(dir, path), entry.content)
	}
	index := must(layout.ImageIndexFromPath(dir))
	entry := must(index.IndexManifest()).Manifests[0]
	return must(index.Image(entry.Digest)), entry.Annotations["io.containerd.image.name"]
}

func containerFiles(image v1.Image) map[string]tarEntry {
	content := mutate.Extract(image)
	defer content.Close()
	return untar(content)
}

func randomContainer(arch string) v1.Image {
	image := must(random.Image(2048, 2))
	config := must(image.ConfigFile())
	config.OS, config.Architecture = "linux", arch
	return must(mutate.ConfigFile(image, config))
}
