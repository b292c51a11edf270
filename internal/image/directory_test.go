package image

import (
	"archive/tar"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestLayersAreSplitByRoleAndNamedAsKubeadmExpects(t *testing.T) {
	store := newStore(t)
	image := mustBuild(t, store, fromDir(programDirectory(t, "amd64")))
	var got []string
	for _, layer := range image.Layers {
		got = append(got, fmt.Sprintln(layer.Name, layer.Kind, layer.MastersOnly, layer.ContainerImage))
		wantEqual(t, layer.Size, int64(len(layerBytes(store, image, layer.Name))))
	}
	wantEqual(t, []string{
		"runtime files false \n",
		"node files false \n",
		"pause container false registry.k8s.io/pause:3.10.1\n",
		"kube-proxy container false registry.k8s.io/kube-proxy:v1.34.3\n",
		"coredns container false registry.k8s.io/coredns/coredns:v1.12.1\n",
		"etcd container true registry.k8s.io/etcd:3.6.5-0\n",
		"kube-apiserver container true registry.k8s.io/kube-apiserver:v1.34.3\n",
		"kube-controller-manager container true registry.k8s.io/kube-controller-manager:v1.34.3\n",
		"kube-scheduler container true registry.k8s.io/kube-scheduler:v1.34.3\n",
	}, got)
	wantEqual(t, []string{"registry.k8s.io", "3.6.5-0", "v1.12.1", "registry.k8s.io/pause:3.10.1"},
		[]string{image.Repository, image.EtcdTag, image.CoreDNSTag, image.PauseImage})
	wantPrograms(t, store, image)
}

func wantPrograms(t *testing.T, store *Store, image *Image) {
	t.Helper()
	for layer, paths := range map[string][]string{
		"node": {"usr/local/bin/kubeadm", "usr/local/bin/kubectl", "usr/local/bin/kubelet"},
		"runtime": {
			"opt/cni/bin/bridge", "opt/cni/bin/host-local", "opt/cni/bin/loopback", "opt/cni/bin/portmap",
			"usr/local/bin/containerd", "usr/local/bin/containerd-shim-runc-v2", "usr/local/bin/crictl",
			"usr/local/bin/ctr", "usr/local/bin/runc",
		},
	} {
		files := layerFiles(store, image, layer)
		wantEqual(t, paths, slices.Sorted(maps.Keys(files)))
		for name, file := range files {
			wantEqual(t, fakeProgram(path.Base(name), image.Arch), file.content)
			if file.Typeflag != tar.TypeReg || file.Mode != 0o755 || file.Uid != 0 {
				t.Errorf("%s is not root's executable file: %+v", name, file.Header)
			}
		}
	}
}

func TestWrappedCoreDNSBindsItsPortWithoutRoot(t *testing.T) {
	store := newStore(t)
	container, name := layerContainer(t, store, mustBuild(t, store, fromDir(programDirectory(t, "amd64"))), "coredns")
	wantEqual(t, "registry.k8s.io/coredns/coredns:v1.12.1", name)
	config := must(container.ConfigFile()).Config
	wantEqual(t, "65532:65532", config.User)
	program := containerFiles(container)[config.Entrypoint[0][1:]]
	wantEqual(t, fakeProgram("coredns", "amd64"), program.content)
	wantEqual(t, "0100000200040000000000000000000000000000", fmt.Sprintf("%x", program.PAXRecords["SCHILY.xattr.security.capability"]))
}

func TestSameContentGivesTheSameDigests(t *testing.T) {
	other := programDirectory(t, "amd64")
	check(os.Chtimes(filepath.Join(other, "kubelet"), time.Unix(1, 0), time.Unix(1, 0)))
	check(os.Chmod(filepath.Join(other, "etcd"), 0o600))
	elsewhere := filepath.Join(t.TempDir(), "it's [a] file")
	check(os.Rename(filepath.Join(other, "runc"), elsewhere))
	check(os.Symlink(elsewhere, filepath.Join(other, "runc")))
	wantEqual(t, mustBuild(t, newStore(t), fromDir(programDirectory(t, "amd64"))), mustBuild(t, newStore(t), fromDir(other)))
}

func TestOnlyAChangedDirectoryIsPackedAgain(t *testing.T) {
	store, options := newStore(t), fromDir(programDirectory(t, "amd64"))
	first := mustBuild(t, store, options)
	packed := false
	options.Progress = func(string, int64, int64) { packed = true }
	wantEqual(t, first, mustBuild(t, store, options))
	if packed {
		t.Error("an unchanged directory was packed again")
	}

	etcd := filepath.Join(options.From, "etcd")
	modified := must(os.Stat(etcd)).ModTime()
	writeFile(etcd, fakeProgram("ETCD", "amd64"))
	check(os.Chtimes(etcd, modified, modified))
	second := mustBuild(t, store, options)
	for i, layer := range second.Layers {
		if changed := layer != first.Layers[i]; changed != (layer.Name == "etcd") {
			t.Errorf("layer %s: changed is %v", layer.Name, changed)
		}
	}
	wantEqual(t, second, must(store.Kubernetes(testVersion, "amd64")))
	if len(layerBytes(store, first, "etcd")) == 0 {
		t.Error("the earlier build's layer is gone, though a cluster may be using it")
	}
}

func TestOneErrorNamesEveryProblemOfADirectory(t *testing.T) {
	dir := programDirectory(t, "amd64")
	for _, name := range []string{"ctr", "kubelet", "nft", "etcd"} {
		check(os.Remove(filepath.Join(dir, name)))
	}
	check(os.Mkdir(filepath.Join(dir, "etcd"), 0o755))
	writeFile(filepath.Join(dir, "runc"), fakeProgram("runc", "arm64"))
	writeFile(filepath.Join(dir, "kubectl"), []byte("<html>Not Found</html>"))
	writeFile(filepath.Join(dir, "pause"), fakeProgram("pause", "amd64")[:122])
	_ = wantRejected(t, fromDir(dir), dir, "missing: ctr, kubelet, nft", "etcd is not a regular file",
		"runc is built for arm64, not amd64", "kubectl is not a whole Linux program", "pause is not a whole Linux program")
}

func TestBadBuildOptionsAreRejected(t *testing.T) {
	dir := programDirectory(t, "amd64")
	for phrase, options := range map[string]BuildOptions{
		"no such file":     fromDir(filepath.Join(dir, "absent")),
		"not a directory":  fromDir(filepath.Join(dir, "etcd")),
		"amd64 or arm64":   {Version: testVersion, Arch: "x86_64", From: dir},
		"vX.Y.Z":           {Version: "1.34", Arch: "amd64", From: dir},
		"--kubernetes-url": {Version: testVersion, Arch: "amd64"},
	} {
		_ = wantRejected(t, options, phrase)
	}
}

// conda-forge's Kubernetes programs are like this.
func TestProgramWithOverwrittenFirstSectionIsAccepted(t *testing.T) {
	file := filepath.Join(t.TempDir(), "kubectl")
	writeFile(file, fakeProgram("kubectl", "amd64", elf.Section64{Type: uint32(elf.SHT_DYNAMIC), Off: 1 << 20, Size: 208, Link: 208}))
	if _, err := inspectELF(file, "amd64"); err != nil {
		t.Error(err)
	}
}

func TestDirectoryForAnotherArchitectureGivesImagesForIt(t *testing.T) {
	store := newStore(t)
	image := mustBuild(t, store, BuildOptions{Version: testVersion, Arch: "arm64", From: programDirectory(t, "arm64")})
	wantPrograms(t, store, image)
	container, _ := layerContainer(t, store, image, "etcd")
	wantEqual(t, "linux/arm64", must(container.ConfigFile()).Platform().String())
}
