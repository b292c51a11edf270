//go:build long

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/labtest"
)

const (
	rootfsImage = "test/rootfs:" + version
	patchImage  = "test/plugins:v1"
	appImage    = "test/shop:v1"
)

// buildSealosImages builds those of testdata/sealos with `slipway build`, around the lab's programs, into the store of a new home.
func (c cluster) buildSealosImages(images ...string) (builder cluster) {
	c.t.Helper()
	builder = c.fromEmptyHome()
	store, err := image.OpenStore(imageStore(c.t))
	if err != nil {
		c.t.Fatal(err)
	}
	own, err := store.Kubernetes(version, "amd64")
	if err != nil {
		c.t.Fatal(err)
	}
	var embedded []string
	for _, layer := range own.Layers {
		if layer.Kind == image.KindContainer {
			builder.Slipway("load", "-i", filepath.Join(imageStore(c.t), "blobs/sha256", strings.TrimPrefix(layer.Digest, "sha256:"))).Must()
			embedded = append(embedded, layer.ContainerImage)
		}
	}
	builder.Slipway("tag", "slipway.test/busybox:lab", "example.test/shop/web:v1").Must()

	contexts := c.t.TempDir()
	fill := exec.Command("bash", "-ec", `from=$(`+root+`/hack/lab-image/build.sh `+version+`); cp -r testdata/sealos/* "$1"; cd "$1"
		install -D -t rootfs/bin "$from"/{kubeadm,kubelet,kubectl,crictl}
		install -D -t rootfs/cri "$from"/{containerd,containerd-shim-runc-v2,runc}
		install "$2" rootfs/cri/registry
		install -D -t patch/cni "$from"/{bridge,host-local,loopback,portmap}
		mkdir -p rootfs/images/shim; echo "$3" >rootfs/images/shim/list`, "bash", contexts, labtest.RegistryProgram(c.t), strings.Join(embedded, "\n"))
	labtest.Run(c.t, fill).Must()
	for _, name := range images {
		context := map[string]string{rootfsImage: "rootfs", patchImage: "patch", appImage: "app"}[name]
		builder.Slipway("build", "-t", name, "--build-arg", "KUBERNETES="+version, filepath.Join(contexts, context)).Must()
	}
	return builder
}

// publish pushes images to a registry with a password in the lab's network.
func (c cluster) publish(builder cluster, images ...string) (registry string) {
	c.t.Helper()
	registry = labtest.StartRegistry(c.t, c.Exec)
	for _, name := range images {
		builder.Slipway("push", "--creds", labtest.RegistryUser+":"+labtest.RegistryPassword, name, registry+"/"+name).Must()
	}
	return registry
}

func (c cluster) logIn(registry string) {
	c.t.Helper()
	login := c.Command("login", "-u", labtest.RegistryUser, "--password-stdin", registry)
	login.Stdin = strings.NewReader(labtest.RegistryPassword + "\n")
	labtest.Run(c.t, login).Must()
}

// withOwnStore keeps what a test pulls out of the store that all the tests share.
func (c cluster) withOwnStore() {
	c.t.Helper()
	if err := os.Remove(filepath.Join(c.Home, "images")); err != nil {
		c.t.Fatal(err)
	}
}

// scriptsRun are those of the images that have run on a host, in order.
func (c cluster) scriptsRun(host int) string {
	c.t.Helper()
	return strings.Join(strings.Fields(c.Sh(ip(host), "cat /var/tmp/image-scripts")), " ")
}

func (c cluster) wantExactly(what, got, want string) {
	c.t.Helper()
	if got != want {
		c.t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

// wantPull has a host pull an image that it does not have.
func (c cluster) wantPull(host int, name string) {
	c.t.Helper()
	c.eventually(30*time.Second, host, "crictl rmi "+name+" >/dev/null 2>&1 || true; crictl pull "+name)
}
