//go:build long

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/labtest"
)

const (
	awkward     = "it's \"$(touch /var/tmp/injected)\" `id` \\n\nsecond line"
	rootfsDir   = "/var/lib/sealos/data/e2e-sealos/rootfs"
	nodeSetUp   = "check.sh runtime.sh kubelet.sh plugins.sh"
	masterSetUp = "check.sh registry.sh runtime.sh kubelet.sh plugins.sh"
)

// sealosFile has the lab's images, a Config for the rootfs and one for the application, and a kubeadm argument over the image's.
func sealosFile(registry string, masters, workers []int, replicas int, env ...string) string {
	env = append(env, "AWKWARD="+awkward, "registryPassword=hub-secret")
	images := fmt.Sprintf("[%[1]s/%[2]s, %[1]s/%[3]s, %[1]s/%[4]s]\n  network: default\n  env: [%[5]s]",
		registry, rootfsImage, patchImage, appImage, strings.Join(each(env, func(item string) string { return fmt.Sprintf("%q", item) }), ", "))
	changes := strings.NewReplacer("[kubernetes:"+version+"]", images, "roles: [node]", "roles: [node], env: [RACK=rack-7]")
	return changes.Replace(clusterfileFor("e2e-sealos", masters, workers, fmt.Sprintf(`---
kind: Config
metadata: {name: motto}
spec: {path: etc/motto, match: %s/%s, strategy: append, data: from the Config}
---
kind: Config
metadata: {name: replicas}
spec: {path: manifests/web.yaml, strategy: merge, data: "spec: {replicas: %d}"}
---
kind: ClusterConfiguration
apiServer: {extraArgs: {event-ttl: 3h}}
`, registry, rootfsImage, replicas)))
}

func (c cluster) wantGreeting(master int, want string) {
	c.t.Helper()
	c.wantExactly("the greeting", c.Sh(ip(master), "kubectl get configmap greeting -o jsonpath={.data.text}"), want)
}

func TestSealosImagesMakeAClusterThatScales(t *testing.T) {
	const name = "e2e-sealos"
	c := startHosts(t, clusterfileFor(name, []int{11}, []int{21}, ""), 12, 22)
	c.withOwnStore()
	blank := c.footprint(22)
	builder := c.buildSealosImages(rootfsImage, patchImage, appImage)
	registry := c.publish(builder, rootfsImage, patchImage, appImage)
	desire := func(masters, workers []int, replicas int, env ...string) {
		c.WriteClusterfile(sealosFile(registry, masters, workers, replicas, env...))
	}

	c.step("without a login nothing is pulled or changed", func(c cluster) {
		desire([]int{11}, []int{21}, 2, "PAUSE=5")
		c.wantText(c.apply().MustExit(2).Stderr, "UNAUTHORIZED")
		c.Sh(ip(11), "! test -e /var/lib/slipway")
	})
	c.step("a create that is killed inside a hook converges, and runs each hook once", func(c cluster) {
		c.logIn(registry)
		run := c.Command("apply", "-f", c.Clusterfile)
		if err := run.Start(); err != nil {
			c.t.Fatal(err)
		}
		c.eventually(5*time.Minute, 11, "grep kubelet.sh /var/tmp/image-scripts")
		_, _ = run.Process.Signal(syscall.SIGKILL), run.Wait()
		c.apply().Must()
		c.wantMembers([]int{11}, []int{21})
		c.wantExactly("on the master", c.scriptsRun(11), masterSetUp+" application")
		c.wantExactly("on the worker", c.scriptsRun(21), nodeSetUp)
		c.wantEmptyPlan()
	})
	c.step("the images' settings, templates and container images are in force", func(c cluster) {
		c.awaitRollout(11, "shop")
		c.wantExactly("replicas", c.Sh(ip(11), "kubectl get deployment shop -o jsonpath={.status.readyReplicas}"), "2")
		c.wantGreeting(11, "hello")
		c.wantExactly("a variable", c.Sh(ip(21), "! test -e /var/tmp/injected && base64 -w0 /var/tmp/awkward"), base64.StdEncoding.EncodeToString([]byte(awkward)))
		c.wantText(c.Sh(ip(11), "cat /etc/kubernetes/manifests/kube-apiserver.yaml"), "event-ttl=3h", "max-requests-inflight=300", "service-cluster-ip-range=10.97.0.0/22")
		c.wantText(c.Sh(ip(21), "getent hosts apiserver.cluster.local"), "10.103.97.9")
		c.Sh(ip(11), "grep -q greeting /var/log/kubernetes/audit.log")
		c.Sh(ip(21), "! test -e "+rootfsDir+"/registry")
	})
	c.step("hosts added from an empty home get the patch and the Config, and not the application", func(c cluster) {
		// The check hook refuses this file, until the variable is corrected and the file rendered anew.
		desire([]int{11}, twoWorkers, 2, "sandboxImage=misspelt")
		c.wantText(c.fromEmptyHome().apply().MustExit(1).Stderr, "the check hook failed")
		desire([]int{11, 12}, twoWorkers, 2)
		c.fromEmptyHome().apply().Must()
		c.wantMembers([]int{11, 12}, twoWorkers)
		c.wantExactly("on the new master", c.scriptsRun(12), masterSetUp)
		c.wantExactly("on the new worker", c.scriptsRun(22), "check.sh "+nodeSetUp)
		c.wantExactly("on the first master", c.scriptsRun(11), masterSetUp+" application")
		c.wantExactly("its files", c.Sh(ip(22), "cd "+rootfsDir+"/etc; cat place motto"), "role node in rack-7\nfrom the rootfs\n\nfrom the Config")
		c.wantEmptyPlan()
	})
	c.step("a changed Config or variable runs the application again, and its failure fails the run", func(c cluster) {
		desire([]int{11, 12}, twoWorkers, 2, "GREETING=fail")
		c.wantText(c.apply().MustExit(1).Stderr, "GREETING changed", "this greeting is refused", "exit status 7")
		desire([]int{11, 12}, twoWorkers, 3, "GREETING="+awkward)
		c.wantText(c.apply().Must().Stderr, "GREETING, manifests/web.yaml changed")
		c.wantGreeting(11, awkward)
		c.awaitRollout(11, "shop")
		c.wantEmptyPlan()
	})
	c.step("exec, scp and cert reach the hosts that they name", func(c cluster) { usesTheOtherVerbs(c, name) })
	c.step("images are pulled while the first master is off", func(c cluster) {
		c.Stop(ip(11))
		c.eventually(10*time.Second, 22, "getent hosts sealos.hub | grep "+ip(12))
		c.wantPull(22, "sealos.hub:5000/shop/web:v1")
		c.wantPull(22, "example.test/shop/web:v1")
		c.Start(ip(11))
		c.eventually(2*time.Minute, 11, "kubectl get --raw /readyz")
	})
	c.step("the first master and a worker leave, and are clean, but not with an image that only it has", func(c cluster) {
		desire([]int{12}, []int{21}, 3, "GREETING="+awkward)
		push := func(master int) {
			builder.Slipway("push", "--creds", "admin:hub-secret", appImage, ip(master)+":5000/mine:v1").Must()
		}
		push(11)
		c.wantText(c.apply("--yes").MustExit(3).Stderr, "its registry has the only copy of mine:v1\n")
		push(12)
		c.apply("--yes").Must()
		c.wantMembers([]int{12}, []int{21})
		c.awaitRollout(12, "shop")
		c.wantPull(21, "sealos.hub:5000/shop/web:v1")
		c.wantText(c.scriptsRun(11), "clean.sh clean-registry.sh")
		c.wantExactly("the worker", c.footprint(22), blank)
		c.wantEmptyPlan()
	})
	c.step("run --force runs the application on the master that is left", func(c cluster) {
		c.wantText(c.Slipway("run", "--cluster", name, "-f", registry+"/"+appImage, "--cmd", "bash scripts/greet.sh $(WHO)", "-e", "WHO=all").Must().Stderr, "ran on "+ip(11))
		c.wantGreeting(12, "all")
		c.wantEmptyPlan()
		logs := labtest.Run(c.t, c.Exec("sh", "-c", `cat "$1"/sites/*/logs/*`, "sh", c.Home)).Must().Stdout
		if strings.Contains(logs, "hub-secret") || strings.Contains(logs, labtest.RegistryPassword) {
			c.t.Error("a registry's password is in a log")
		}
	})
}

func usesTheOtherVerbs(c cluster, name string) {
	dir := c.t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "it's a file"), []byte("copied\n"), 0o640); err != nil {
		c.t.Fatal(err)
	}
	c.Slipway("scp", "-c", name, "-r", "node", dir, "/var/tmp/a copy").Must()
	c.Sh(ip(11), "! test -e '/var/tmp/a copy'")
	printed := c.Slipway("exec", "-c", name, "--ips", ip(21), "-r", "master", `cat /var/tmp/a\ copy/*`, `stat -c %a /var/tmp/a\ copy/* >&2`).Must()
	c.wantExactly("exec", printed.Stdout, ip(21)+"\tcopied\n"+ip(21)+"\t640\n")
	c.wantText(c.Slipway("exec", "-c", name, `test -e /var/tmp/a\ copy`).MustExit(1).Stderr, "exec on "+ip(11), "exec on "+ip(12))
	c.wantText(c.Slipway("exec", "-c", name, "--ips", ip(99), "true").MustExit(2).Stderr, "not a member")

	c.Slipway("cert", "-c", name, "--alt-names", "API.example.test,192.0.2.1").Must()
	for _, master := range []int{11, 12} {
		c.Sh(ip(master), "kubectl --tls-server-name api.example.test get --raw /readyz && kubectl --tls-server-name 192.0.2.1 get --raw /readyz")
	}
	c.wantEmptyPlan()
}

// The host runs slipway itself, with no SSH and no addresses.
func TestRunOnThisMachineWithSlipwaysOwnImageAndAnApplication(t *testing.T) {
	c := startHosts(t, clusterfileFor("e2e-local", []int{11}, nil, ""))
	builder := c.buildSealosImages(appImage)
	archive := filepath.Join(t.TempDir(), "app.tar")
	builder.Slipway("save", "-o", archive, appImage).Must()
	programs := filepath.Dir(labtest.Binary(t))
	c.copyTo(11, "/usr/local/sbin", programs, "slipway", "slipway-agent")
	c.copyTo(11, "/root/.slipway", filepath.Dir(imageStore(t)), "images")
	c.copyTo(11, "/root", filepath.Dir(archive), "app.tar")
	c.Sh(ip(11), "systemctl stop ssh")

	run := []string{"env", "HOME=/root", "slipway", "run", "kubernetes:" + version, "/root/app.tar", "--env", "GREETING=a,b"}
	c.wantText(c.OnHost(ip(11), run...).MustExit(3).Stderr, "this machine", "not confirmed")
	c.OnHost(ip(11), append(run, "--yes")...).Must()
	c.wantMembers([]int{11}, nil)
	c.awaitRollout(11, "shop")
	c.wantGreeting(11, "a,b")
	c.wantText(c.OnHost(ip(11), run...).Must().Stderr, "needs no change")
	c.Sh(ip(11), "HOME=/root slipway reset --force && ! test -e /var/lib/sealos")
}

func (c cluster) copyTo(host int, destination, dir string, names ...string) {
	c.t.Helper()
	pack := c.Exec(append([]string{"tar", "-C", dir, "-chf", "-"}, names...)...)
	unpack := c.HostCommand(ip(host), "sh", "-c", `mkdir -p "$1" && tar -C "$1" -xf -`, "sh", destination)
	var err error
	if unpack.Stdin, err = pack.StdoutPipe(); err == nil {
		err = pack.Start()
	}
	if err != nil {
		c.t.Fatal(err)
	}
	labtest.Run(c.t, unpack).Must()
	if err := pack.Wait(); err != nil {
		c.t.Fatal(err)
	}
}
