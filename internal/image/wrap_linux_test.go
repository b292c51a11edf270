package image

import (
	"archive/tar"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"testing"
)

// dynamicDirectory has this machine's ls in place of nft, and gives the libraries that ldd finds for it.
func dynamicDirectory(t *testing.T) (options BuildOptions, libraries []string) {
	ls := must(exec.LookPath("ls"))
	options = BuildOptions{Version: testVersion, Arch: runtime.GOARCH, From: programDirectory(t, runtime.GOARCH)}
	writeFile(filepath.Join(options.From, "nft"), must(os.ReadFile(ls)))
	return options, regexp.MustCompile(`/\S+`).FindAllString(string(must(exec.Command("ldd", ls).Output())), -1)
}

func TestDynamicProgramWithoutItsLibrariesIsRejected(t *testing.T) {
	options, _ := dynamicDirectory(t)
	_ = wantRejected(t, options, "missing: lib/ld-", "lib/libc.")
}

func TestDynamicProgramRunsInItsContainerImage(t *testing.T) {
	if os.Geteuid() != 0 {
		if os.Getenv("CI") == "true" {
			t.Fatal("chroot needs root")
		}
		t.Skip("chroot needs root")
	}
	options, libraries := dynamicDirectory(t)
	for _, library := range libraries {
		writeFile(filepath.Join(options.From, "lib", filepath.Base(library)), must(os.ReadFile(library)))
	}
	store := newStore(t)
	image := mustBuild(t, store, options)
	container, _ := layerContainer(t, store, image, "kube-proxy")
	root := t.TempDir()
	for name, file := range containerFiles(container) {
		if file.Typeflag == tar.TypeReg {
			writeFile(filepath.Join(root, name), file.content)
		}
	}

	cmd := exec.Command("/usr/local/bin/nft", "/usr/local/bin")
	cmd.Env, cmd.Dir, cmd.SysProcAttr = must(container.ConfigFile()).Config.Env, "/", &syscall.SysProcAttr{Chroot: root}
	output, err := cmd.CombinedOutput()
	if err != nil || string(output) != "conntrack\nkube-proxy\nnft\n" {
		t.Errorf("got %q, %v", output, err)
	}

	static, _ := layerContainer(t, store, image, "etcd")
	if _, ok := containerFiles(static)["usr/lib/libc.so.6"]; ok {
		t.Error("a static program's image has libc")
	}
}
