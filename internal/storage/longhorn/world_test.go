//go:build linux

package longhorn

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-k8s/slipway/internal/helm/helmtest"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const (
	gib       = 1 << 30
	timestamp = "2026-01-01T00:00:00Z"
)

// world is one test's cluster: a real API server, and a stand-in for Longhorn's controllers and webhooks.
// Objects are written as text, so that the real CRDs judge the field names that the product reads.
type world struct {
	storage.Provider
	t         *testing.T
	api       *kube.Client
	client    kubernetes.Interface
	version   string
	namespace string
	site      *storage.Site
	spec      *clusterfile.Storage

	// mutex is held by the controller for each round.
	mutex  sync.Mutex
	quirks quirks
	// written spares the API server the patches that change nothing.
	written map[string]string
	// reconciled is the API server's revision at the start of the last round, unless the test has changed something since.
	reconciled string
}

// quirks are the ways in which a test makes Longhorn behave.
type quirks struct {
	// capacity of a node's disk, if not 100 GiB.
	capacity map[string]int64
	// silent nodes get no Longhorn node, and the disks in wiped, as node/disk, have lost their identity.
	silent, wiped []string
	// rebuildStep is the percentage that a rebuild advances in a round. At 0 it never ends.
	rebuildStep int64
	// storeRefusal is what the backup store answers.
	storeRefusal string
	// syncing has the status of a node lag behind its disks.
	syncing bool
}

func defaultSpec() *clusterfile.Storage {
	return &clusterfile.Storage{Provider: clusterfile.ProviderLonghorn, Longhorn: clusterfile.Longhorn{
		Path: "/var/lib/longhorn", Snapshots: clusterfile.Schedule{Cron: "0 2 * * *", Keep: 7},
	}}
}

func newWorld(t *testing.T, api *kube.Client, version string) *world {
	w := &world{t: t, api: api, version: version, namespace: ownNamespace, spec: defaultSpec(), written: map[string]string{}}
	w.client = kubernetes.NewForConfigOrDie(api.Config())
	w.Provider, w.site = New(w.spec), storagetest.NewSite(t, api, 0, nil)
	w.quirks = quirks{capacity: map[string]int64{}, rebuildStep: 100}
	ctx, stop := context.WithCancel(context.Background())
	var controller sync.WaitGroup
	controller.Go(func() {
		for ticker := time.Tick(40 * time.Millisecond); ctx.Err() == nil; <-ticker {
			w.round()
		}
	})
	t.Cleanup(func() {
		stop()
		controller.Wait()
		w.empty()
	})
	return w
}

// anyKind is for what is written as text, or deleted.
type anyKind = kube.Kind[metav1.PartialObjectMetadata]

func raw[T any](kind kube.Kind[T]) anyKind { return anyKind(kind) }

// empty leaves the API server as the test found it. With the manager gone, the webhooks refuse nothing.
func (w *world) empty() {
	ctx := context.Background()
	for _, kind := range []anyKind{
		raw(kube.DaemonSets), raw(volumes), raw(replicas), raw(engines), raw(nodes), raw(settings), raw(recurringJobs), raw(backupTargets), raw(helmtest.Jobs),
		raw(kube.NodeObjects), raw(kube.Volumes), raw(kube.StorageClasses), raw(kube.Secrets), raw(kube.Budgets), raw(kube.Pods),
	} {
		objects, err := kind.List(ctx, w.api, "", "")
		w.must(err)
		for _, object := range objects {
			w.must(kind.Delete(ctx, w.api, object.GetNamespace(), object.GetName()))
		}
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// change runs between two rounds of the controller.
func (w *world) change(do func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	do()
	w.reconciled = ""
}

func (w *world) apply(format string, args ...any) {
	w.t.Helper()
	w.must(w.create(fmt.Sprintf(format, args...)))
}

// adopt puts in a manager that Slipway did not install, with so many nodes.
func (w *world) adopt(nodes int) {
	w.t.Helper()
	for n := 1; n <= nodes; n++ {
		w.join(n)
	}
	w.apply("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", w.namespace)
	w.apply("%s", daemonSet("longhorn-manager", w.namespace, w.version))
	w.round()
}

func daemonSet(name, namespace, version string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: %[1]s, namespace: "%[2]s", labels: {app: %[1]s}}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: %[1]s, image: "registry.example:5000/longhornio/%[1]s:v%[3]s"}]}}}}`, name, namespace, version)
}

func (w *world) join(n int) {
	w.t.Helper()
	w.change(func() {
		w.site.Nodes = append(w.site.Nodes, storagetest.Node(n))
		w.apply("{apiVersion: v1, kind: Node, metadata: {name: node-%d}}", n)
	})
}

// set changes how a node is, and lets Longhorn notice.
func (w *world) set(n int, how ...func(*storage.Node)) {
	w.change(func() {
		for _, change := range how {
			change(first(w.site.Nodes, func(node storage.Node) bool { return node.Name == nodeName(n) }))
		}
	})
	w.round()
}

func nodeName(n int) string { return fmt.Sprint("node-", n) }

func leaving(node *storage.Node) { node.Leaving, node.Cordoned = true, true }
func staying(node *storage.Node) {
	node.Leaving, node.Cordoned, node.Dead, node.Ready = false, false, false, true
}
func cordoned(node *storage.Node) { node.Cordoned = true }
func down(node *storage.Node)     { node.Ready = false }
func dead(node *storage.Node)     { node.Leaving, node.Dead, node.Ready = true, true, false }

// remove deletes the Kubernetes Node.
func (w *world) remove(n int) {
	w.change(func() {
		w.site.Nodes = slices.DeleteFunc(w.site.Nodes, func(node storage.Node) bool { return node.Name == nodeName(n) })
		w.must(kube.NodeObjects.Delete(w.t.Context(), w.api, "", nodeName(n)))
	})
}

// claim is a volume of 10 GiB, with the claim shop/NAME and a replica on each of the nodes.
type claim struct {
	name                    string
	on                      []int
	class                   string
	detached, blank, pinned bool
}

func (w *world) add(claims ...claim) {
	w.t.Helper()
	w.change(func() {
		for _, c := range claims {
			state, locality, healthyAt := "attached", "disabled", timestamp
			if c.detached || c.blank {
				state = "detached"
			}
			if c.pinned {
				locality = "strict-local"
			}
			if c.blank {
				healthyAt = ""
			}
			if c.class == "" {
				c.class = Class
			}
			w.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-%[1]s}, spec: {storageClassName: %[2]s, capacity: {storage: 10Gi}, accessModes: [ReadWriteOnce],
  claimRef: {namespace: shop, name: %[1]s}, csi: {driver: driver.longhorn.io, volumeHandle: %[1]s, volumeAttributes: {numberOfReplicas: "%[3]d"}}}}`, c.name, c.class, len(c.on))
			w.must(w.object("Volume", c.name, `spec: {size: "%d", numberOfReplicas: %d, dataLocality: %s, dataEngine: v1}`, 10*gib, len(c.on), locality))
			w.must(w.status(raw(volumes), c.name, `{state: %s, actualSize: %d}`, state, gib))
			w.must(w.object("Engine", c.name, `spec: {volumeName: %s}`, c.name))
			for _, n := range c.on {
				w.must(w.newReplica(c.name, nodeName(n), healthyAt))
			}
		}
	})
	w.round()
}

func (w *world) read() *cluster {
	w.t.Helper()
	c, err := readCluster(w.t.Context(), w.site)
	w.must(err)
	return c
}

// expectVolume compares with the replica count and the nodes of the healthy replicas, as in "2: node-1 node-3".
func (w *world) expectVolume(name, want string) {
	w.t.Helper()
	held := first(w.read().holdings, func(held holding) bool { return held.Name == name })
	got := fmt.Sprint(held.Spec.NumberOfReplicas, ":")
	for _, one := range held.replicas {
		if one.healthy() {
			got += " " + one.Spec.NodeID
		}
	}
	if got != want {
		w.t.Errorf("volume %s is %q, want %q", name, got, want)
	}
}

func (w *world) expectCount(want int) {
	w.t.Helper()
	value := fmt.Sprintf(`{"v1":"%[1]d","v2":"%[1]d"}`, want)
	if storage.Older(w.version, "1.10.0") {
		value = fmt.Sprint(want)
	}
	if got := w.read().setting(countSetting); got != value {
		w.t.Errorf("the setting is %s, want %s", got, value)
	}
	for _, name := range []string{"longhorn-rwo", "longhorn-rwx"} {
		class, err := kube.StorageClasses.Get(w.t.Context(), w.api, "", name)
		w.must(err)
		if class == nil || class.Parameters["numberOfReplicas"] != fmt.Sprint(want) || *class.ReclaimPolicy != "Retain" || !*class.AllowVolumeExpansion {
			w.t.Errorf("class %s is %v, want %d replicas", name, class, want)
		}
	}
}

func (w *world) ask(question storagetest.Question) storage.Plan {
	w.t.Helper()
	return storagetest.Ask(w.t, w.site, question)
}

func (w *world) converge(question storagetest.Question) storage.Plan {
	w.t.Helper()
	return storagetest.Converge(w.t, w.site, question)
}

func (w *world) do(plan storage.Plan) error { return storagetest.Do(w.t.Context(), plan) }

// doImpatiently is for actions of which the last is expected to time out.
func (w *world) doImpatiently(plan storage.Plan) error {
	w.t.Helper()
	last := len(plan.Actions) - 1
	w.must(w.do(storage.Plan{Actions: plan.Actions[:last]}))
	defer func(limit wait.Limit) { w.site.Wait = limit }(w.site.Wait)
	w.site.Wait.Duration = 2 * time.Second
	return w.do(storage.Plan{Actions: plan.Actions[last:]})
}

func (w *world) report() storage.Status {
	w.t.Helper()
	status, err := w.Status(w.t.Context(), w.site)
	w.must(err)
	return status
}

// mentions checks how something prints. A part that starts with "!" must be absent.
func mentions[T any](t *testing.T, got T, parts ...string) {
	t.Helper()
	text := fmt.Sprintf("%+v", got)
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(text, part) == absent {
			t.Errorf("%q in %s: want %t", part, text, !absent)
		}
	}
}

func none[T any](t *testing.T, got []T) {
	t.Helper()
	if len(got) > 0 {
		t.Errorf("want none, got %+v", got)
	}
}
