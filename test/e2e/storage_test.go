package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/labtest"
	"github.com/slipway-k8s/slipway/pkg/processor"
)

const localStorage = "---\napiVersion: slipway/v1\nkind: Storage\nspec: {provider: local}\n"

// addBundle puts an add-on, built for the lab, in the store that the tests share.
func addBundle(t *testing.T, name string) {
	t.Helper()
	labtest.RequireRoot(t)
	dir := labtest.Run(t, exec.Command(root+"/hack/lab-image/addons.sh", name)).Must()
	build := exec.Command(labtest.Binary(t), "image", "addon", name, "--from", strings.TrimSpace(dir.Stdout))
	build.Env = append(os.Environ(), "SLIPWAY_HOME="+filepath.Dir(imageStore(t)))
	labtest.Run(t, build).Must()
}

// keeper is a pod with a claim of the default class at /data.
func keeper(name string, host int) string {
	return fmt.Sprintf(`apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[1]s}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  nodeSelector: {kubernetes.io/hostname: %[2]s}
  terminationGracePeriodSeconds: 0
  volumes: [{name: data, persistentVolumeClaim: {claimName: %[1]s}}]
  containers: [{name: main, image: 'slipway.test/busybox:lab', command: [sleep, '9999'], volumeMounts: [{name: data, mountPath: /data}]}]
`, name, nodeName(host))
}

// keepFile has a new keeper write its name to /data/file.
func (c cluster) keepFile(master int, name string, host int) {
	c.t.Helper()
	c.create(master, keeper(name, host))
	c.Sh(ip(master), fmt.Sprintf("kubectl wait --timeout=2m --for=condition=Ready pod/%[1]s && kubectl exec %[1]s -- sh -c 'echo %[1]s >/data/file; sync'", name))
}

// wantNotes reads the file of the keeper of that name.
func (c cluster) wantNotes(master int) {
	c.t.Helper()
	c.want("the file", []string{c.eventually(2*time.Minute, master, "kubectl exec notes -- cat /data/file")}, []string{"notes"})
}

func detailsOf(plan processor.Plan) []string {
	return each(plan.Changes, func(change processor.Change) string { return fmt.Sprint(change.Action, " ", change.Detail) })
}

// addsLocalStorage takes a running cluster that has none.
func addsLocalStorage(c cluster, clusterfile string, master, worker int) {
	c.WriteClusterfile(clusterfile + localStorage)
	c.want("changes", detailsOf(c.plan()), []string{"storage local: install local-path 0.0.37", "storage local: create StorageClass local-path"})
	c.wantText(c.Slipway("plan", "-f", c.Clusterfile, "--manifests").Must().Stdout, "kind: Deployment", "provisioner: rancher.io/local-path")
	c.apply().Must()
	c.wantEmptyPlan()
	if status := c.status(); !status.Healthy || status.Storage == nil || status.Storage.Provider != "local" || !slices.Equal(status.Storage.Classes, []string{"local-path"}) {
		c.t.Fatalf("status: %+v, storage: %+v", status, status.Storage)
	}
	c.keepFile(master, "notes", worker)
}

// keepsTheLastCopy follows addsLocalStorage.
func keepsTheLastCopy(c cluster, master, worker int) {
	c.wantText(c.Slipway("delete", "-c", c.Name, "--nodes", ip(worker), "--yes").MustExit(3).Stderr, "data-loss", "claim default/notes", "--allow-data-loss")
	c.want("cordoned", strings.Fields(c.Sh(ip(master), "kubectl get nodes --field-selector spec.unschedulable=true -o name")), nil)
	c.wantNotes(master)
}
