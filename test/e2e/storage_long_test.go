//go:build long

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/labtest"
)

func TestStorageThroughAClustersLife(t *testing.T) {
	const name = "e2e-storage"
	addBundle(t, "local-path")
	c := startHosts(t, clusterfileFor(name, []int{11}, []int{21}, localStorage), 12, 22, 23)
	desire := func(masters, workers []int, more string) {
		c.WriteClusterfile(clusterfileFor(name, masters, workers, more))
	}
	c.step("hosts that cannot serve a provider are refused before the create", func(c cluster) {
		c.Sh(ip(21), "test ! -e /dev/sdz")
		desire([]int{11}, []int{21}, strings.Replace(localStorage, "local}", "ceph, ceph: {disks: [{ips: ["+ip(21)+"], devices: [/dev/sdz]}]}}", 1))
		c.wantText(c.apply().MustExit(3).Stderr, "install rook", ip(21), "/dev/sdz")
		desire([]int{11}, []int{21}, strings.Replace(localStorage, "local}", "longhorn}", 1))
		// The hosts have this machine's kernel, so iscsi_tcp is either to be loaded or the cause of a refusal.
		plan := c.Slipway("plan", "-f", c.Clusterfile)
		c.wantText(plan.Stdout+plan.Stderr, "iscsi_tcp", "install longhorn", "longhorn-rwx", "not highly available")
		desire([]int{11}, []int{21}, localStorage)
	})
	c.step("a create that is killed before its storage step carries on", func(c cluster) {
		c.mustKill(moment{step: "verify", host: ip(21)}, "apply", "-f", c.Clusterfile)
		c.apply().Must()
		c.wantEmptyPlan()
		c.keepFile(11, "notes", 21)
	})
	c.step("a database that no class fits is refused", func(c cluster) {
		desire([]int{11}, []int{21}, localStorage+"---\napiVersion: slipway/v1\nkind: Postgres\nmetadata: {name: db}\nspec: {storageClass: fast}\n")
		c.wantText(c.apply().MustExit(3).Stderr, "fast")
	})
	c.step("an add-on that cannot be had blocks neither apply nor add", func(c cluster) {
		desire([]int{11}, twoWorkers, strings.Replace(localStorage, "local}", "local, version: 0.0.99}", 1))
		c.wantText(c.apply().MustExit(1).Stderr, "slipway image addon local-path 0.0.99", "hosts are done and verified")
		c.wantText(c.Slipway("add", "-c", name, "--nodes", ip(23)).Must().Stderr, "local is left as it is")
		c.wantMembers([]int{11}, []int{21, 22, 23})
		if status := c.status(); status.Healthy {
			c.t.Fatalf("status: %+v", status)
		}
	})
	c.step("the bundle outlives its master, with no store", func(c cluster) {
		desire([]int{12}, []int{21, 22, 23}, localStorage)
		elsewhere := c.fromEmptyHome()
		elsewhere.apply("--yes").Must()
		elsewhere.wantEmptyPlan()
		c.Sh(ip(23), "crictl pull docker.io/rancher/local-path-provisioner:v0.0.37")
		c.keepFile(12, "more", 23)
	})
	c.step("a dead host's volume is guarded too", func(c cluster) {
		c.Stop(ip(23))
		desire([]int{12}, twoWorkers, localStorage)
		c.wantText(c.apply("--yes").MustExit(3).Stderr, "claim default/more")
		c.apply("--yes", "--allow-data-loss").Must()
		c.wantText(strings.Join(c.status().Warnings, "\n"), "claim default/more")
	})
	c.step("a host that changes its role keeps its volume", func(c cluster) {
		desire([]int{12, 21}, []int{22}, localStorage)
		c.wantText(c.apply("--yes").Must().Stderr, "comes back tainted")
		c.Sh(ip(12), "kubectl taint node "+nodeName(21)+" node-role.kubernetes.io/control-plane-")
		c.create(12, keeper("notes", 21))
		c.wantNotes(12)
	})
	c.step("dropping the document removes nothing without the flag, and no data with it", func(c cluster) {
		desire([]int{12, 21}, []int{22}, "")
		c.wantText(c.apply("--yes").Must().Stderr, "the cluster keeps it")
		c.Sh(ip(12), "kubectl get storageclass local-path")
		c.wantText(c.apply("--allow-data-loss").MustExit(3).Stderr, "uninstall local-path", "not confirmed")
		c.apply("--allow-data-loss", "--yes").Must()
		c.eventually(time.Minute, 12, `test -z "$(kubectl get storageclass,deployment -n local-path-storage -o name)"`)
		c.wantNotes(12)
		if status := c.status(); status.Storage != nil || !status.Healthy {
			c.t.Fatalf("status: %+v", status)
		}
	})
	c.step("an installation made by hand is adopted", func(c cluster) {
		dir := strings.TrimSpace(labtest.Run(c.t, exec.Command(root+"/hack/lab-image/addons.sh", "local-path")).Must().Stdout)
		manifest, err := os.ReadFile(dir + "/manifest.yaml")
		if err != nil {
			c.t.Fatal(err)
		}
		c.create(12, string(manifest)) // the worker still has the images
		c.Sh(ip(12), "kubectl -n local-path-storage rollout status --timeout=2m deployment/local-path-provisioner")
		desire([]int{12, 21}, []int{22}, localStorage)
		c.want("changes", detailsOf(c.plan()), []string{"storage local: update StorageClass local-path"})
		c.apply().Must()
		c.wantEmptyPlan()
	})
}
