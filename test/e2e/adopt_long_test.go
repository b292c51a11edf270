//go:build long

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"golang.org/x/crypto/bcrypt"

	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/labtest"
	"github.com/slipway-k8s/slipway/internal/templates"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// renderedRootfs is the rootfs and the patch in one directory, with the templates rendered.
func renderedRootfs(c cluster) string {
	builder, dir := c.buildSealosImages(rootfsImage, patchImage), c.t.TempDir()
	store := must(image.OpenStore(filepath.Join(builder.Home, "images")))
	for _, name := range []string{rootfsImage, patchImage} {
		unpack := exec.Command("tar", "-C", dir, "-xf", "-")
		unpack.Stdin = mutate.Extract(must(store.Named(name, "amd64")))
		labtest.Run(c.t, unpack).Must()
	}
	values := templates.Values{
		"registryDomain": "sealos.hub", "registryPort": "5000", "registryUsername": "admin", "registryPassword": "passw0rd",
		"registryData": "/var/lib/registry", "SEALOS_SYS_KUBE_VERSION": version,
	}
	files := map[string][]byte{dir + "/etc/registry_htpasswd": append([]byte("admin:"), must(bcrypt.GenerateFromPassword([]byte("passw0rd"), bcrypt.MinCost))...)}
	for _, name := range must(filepath.Glob(dir + "/etc/*.tmpl")) {
		files[strings.TrimSuffix(name, ".tmpl")] = must(templates.Render(name, must(os.ReadFile(name)), values, os.Getenv))
	}
	for name, content := range files {
		if err := os.WriteFile(name, content, 0o755); err != nil {
			c.t.Fatal(err)
		}
	}
	return dir
}

func buildAsSealosWould(c cluster) {
	rootfs := renderedRootfs(c)
	for _, host := range []int{11, 12, 21} {
		c.copyTo(host, "/var/lib/sealos/data/e2e-adopt/rootfs", rootfs, ".")
		c.copyTo(host, "/var/tmp", must(filepath.Abs("testdata/sealos")), "by-hand.sh", "kubeadm.yaml", "saved.yaml")
	}
	const join = " join apiserver.cluster.local:6443 --token abcdef.0123456789abcdef --discovery-token-unsafe-skip-ca-verification"
	c.Sh(ip(11), "bash /var/tmp/by-hand.sh first init --config /var/tmp/kubeadm.yaml --upload-certs")
	c.Sh(ip(21), "bash /var/tmp/by-hand.sh worker"+join)
	c.Sh(ip(12), "bash /var/tmp/by-hand.sh master"+join+" --control-plane --apiserver-advertise-address "+ip(12)+" --certificate-key "+strings.Repeat("0", 64))
	c.Sh(ip(12), "install -D /var/tmp/saved.yaml /root/.sealos/e2e-adopt/Clusterfile")
	for _, host := range []int{12, 21} {
		name := "on-" + nodeName(host)
		c.create(11, strings.Replace(webServer(name, 1, "nodeName: "+nodeName(host)), "slipway.test/", "sealos.hub:5000/", 1))
		c.awaitRollout(11, name)
	}
}

func TestAClusterFromSealosIsAdoptedAndLosesItsFirstMaster(t *testing.T) {
	const name = "e2e-adopt"
	c := startHosts(t, clusterfileFor(name, []int{11, 12}, []int{21}, ""), 13)
	c.withOwnStore()
	desire := func(masters []int, workers ...int) {
		c.WriteClusterfile(strings.Replace(clusterfileFor(name, masters, workers, ""), "kubernetes:"+version, "test/rootfs:v1.33.4, "+rootfsImage+", "+patchImage+", "+appImage, 1))
	}
	containers := func(c cluster) string {
		return c.Sh(ip(12), "crictl ps -q --name '^web$'") + " " + c.Sh(ip(21), "crictl ps -q --name '^web$'")
	}
	c.step("plain kubeadm builds the cluster", buildAsSealosWould)
	before := containers(c)
	if len(strings.Fields(before)) != 2 {
		t.Fatalf("the workloads are %q", before)
	}

	c.step("without the flag, or with a node left out, nothing is changed", func(c cluster) {
		desire([]int{11, 12}, 21)
		c.wantText(c.apply("--yes").MustExit(3).Stderr, "which sealos built", "--adopt")
		desire([]int{11, 12})
		c.wantText(c.apply("--adopt").MustExit(3).Stderr, ip(21)+" [adopt] is a node of the cluster")
		c.Sh(ip(11), "! test -e /var/lib/slipway")
	})
	c.step("it is adopted, in spite of a kill", func(c cluster) {
		desire([]int{11, 12}, 21)
		c.mustKill(moment{step: "adopt", host: ip(12)}, "apply", "-f", c.Clusterfile, "--adopt")
		c.wantText(c.apply("--yes").MustExit(3).Stderr, "--adopt")
		c.apply("--adopt").Must()
		c.wantEmptyPlan()
		c.wantBalanced(21, 11, 12)
		c.eventually(time.Minute, 21, `! nft list table ip lvscare && test -z "$(crictl ps -q --name lvscare)"`)
		c.wantExactly("on the second master", c.scriptsRun(12), "runtime.sh kubelet.sh plugins.sh registry.sh")
		c.wantExactly("containers", containers(c), before)
	})
	c.step("its first master is removed, and images still pull", func(c cluster) {
		c.Slipway("delete", "--cluster", name, "--masters", ip(11), "--force").Must()
		c.wantMembers([]int{12}, []int{21})
		c.Sh(ip(11), "! ls -d /etc/kubernetes /var/lib/sealos/data/* /var/lib/etcd/member /usr/bin/kubelet /root/.kube/config 2>/dev/null | grep . && ! grep -E 'sealos|apiserver' /etc/hosts")
		c.Stop(ip(11))
		c.wantPull(21, "sealos.hub:5000/coredns/coredns:v1.12.1")
		c.wantPull(12, "sealos.hub:5000/kube-proxy:"+version)
		c.eventually(time.Minute, 21, listThroughVIP)
		c.wantExactly("containers", containers(c), before)
	})
	c.step("a new master gets the rootfs and the settings that were found", func(c cluster) {
		desire([]int{12, 13}, 21)
		c.fromEmptyHome().apply().Must()
		c.want("etcd members", c.etcdMembers(13), each([]int{12, 13}, nodeName))
		c.wantExactly("on the new master", c.scriptsRun(13), masterSetUp)
		c.wantText(c.Sh(ip(13), "cat /etc/kubernetes/manifests/kube-apiserver.yaml"), "event-ttl=5h", "service-cluster-ip-range=10.96.4.0/22")
		c.wantEmptyPlan()
	})
}
