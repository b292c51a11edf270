//go:build linux

package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kube/kubetest"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const bundledImage = "example.test/pg/postgresql:15.1"

var bundle = &addon.Content{Images: []string{"example.test/pg/cloudnative-pg:1.30.2", bundledImage}}

const fixtures = `
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fixed}, provisioner: example.test/fixed}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: growing}, provisioner: example.test/growing, allowVolumeExpansion: true}
---
{apiVersion: v1, kind: Namespace, metadata: {name: cnpg-system}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator, namespace: cnpg-system, annotations: {slipway.io/version: 1.30.2}}
spec:
  selector: {matchLabels: {app: operator}}
  template: {metadata: {labels: {app: operator}}, spec: {containers: [{name: manager, image: "example.test/pg/cloudnative-pg:1.30.2"}]}}
`

// TestOnAnAPIServer has CloudNativePG's CRD and not its operator: the tests write what that would.
func TestOnAnAPIServer(t *testing.T) {
	crd := kubetest.Shared(t, "crds") + "/cloudnative-pg-*/postgresql.cnpg.io_clusters.yaml"
	api := kubetest.Start(t)
	t.Run("with no CRD there is nothing to evacuate", func(t *testing.T) {
		site := storagetest.NewSite(t, api, 2, nil)
		site.Nodes[0].Leaving = true
		if plan := storagetest.Ask(t, site, New(nil).Evacuate); len(plan.Actions)+len(plan.Losses)+len(plan.Claims) > 0 {
			t.Fatalf("%+v", plan)
		}
	})
	kubetest.InstallCRDs(t, api, crd)
	kubetest.Apply(t, api, fixtures)
	for i, test := range slices.Concat(syncTests, quotaTests, evacuateTests, brokenTests) {
		t.Run(test.name, func(t *testing.T) {
			w := &world{T: t, site: storagetest.NewSite(t, api, 3, bundle), namespace: fmt.Sprint("shop-", i)}
			w.site.Class, w.site.Exec, w.site.Wait.Duration = "fixed", w.exec, 30*time.Second
			w.apply("kind: Namespace\napiVersion: v1\nmetadata: {name: %s, labels: {team: a}, annotations: {note: b}}", w.namespace)
			defer w.deleteClusters()
			test.run(w)
		})
	}
}

type scenario struct {
	name string
	run  func(*world)
}

// world is one test's namespace, whose database is called db.
type world struct {
	*testing.T
	site      *storage.Site
	namespace string
	volumes   int
	// onQuery, if set, answers in place of a primary whose standbys have all caught up.
	onQuery func(query string) (string, error)
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) apply(manifest string, args ...any) {
	w.Helper()
	kubetest.Apply(w.T, w.site.API, fmt.Sprintf(manifest, args...))
}

func (w *world) deleteClusters() {
	all, err := clusters.List(w.Context(), w.site.API, "", "")
	w.must(err)
	for _, live := range all {
		w.must(clusters.Delete(w.Context(), w.site.API, live.Namespace, live.Name))
	}
}

func (w *world) exec(_ context.Context, _, _ string, command ...string) ([]byte, error) {
	if w.onQuery == nil {
		return []byte("db-1\ndb-2\ndb-3\n"), nil
	}
	answer, err := w.onQuery(command[len(command)-1])
	return []byte(answer), err
}

func (w *world) spec(instances int) clusterfile.Postgres {
	return clusterfile.Postgres{Name: "db", Namespace: w.namespace, Instances: instances, Size: resource.MustParse("1Gi"), Database: "app", Owner: "app"}
}

func (w *world) db() *database {
	w.Helper()
	db, err := reread(w.Context(), w.site, w.namespace, "db")
	w.must(err)
	return db
}

func (w *world) patch(patch string, subresource ...string) {
	w.Helper()
	w.must(clusters.PatchJSON(w.Context(), w.site.API, w.namespace, "db", []byte(patch), subresource...))
}

func (w *world) setPrimary(current, target string) {
	w.Helper()
	w.patch(fmt.Sprintf(`{"status": {"phase": %q, "currentPrimary": %q, "targetPrimary": %q}}`, phaseHealthy, current, target), "status")
}

// running makes a healthy database with an instance on each of these nodes. The first is the primary.
func (w *world) running(nodes ...int) {
	w.Helper()
	w.write(w.spec(len(nodes)))
	w.start(nodes...)
}

func (w *world) start(nodes ...int) {
	w.Helper()
	for i, node := range nodes {
		w.addInstance(fmt.Sprint("db-", i+1), node)
	}
	w.setPrimary("db-1", "db-1")
}

func (w *world) sync(specs ...clusterfile.Postgres) storage.Plan {
	w.Helper()
	return storagetest.Ask(w.T, w.site, New(specs).Sync)
}

// write does a Sync but for its wait.
func (w *world) write(specs ...clusterfile.Postgres) {
	w.Helper()
	plan := w.sync(specs...)
	if len(plan.Obstacles) > 0 || len(plan.Actions) == 0 {
		w.Fatalf("%+v", plan)
	}
	plan.Actions = plan.Actions[:len(plan.Actions)-1]
	w.must(storagetest.Do(w.Context(), plan))
}

// addInstance makes a ready pod, with a volume that is tied to its node.
func (w *world) addInstance(name string, node int) {
	w.Helper()
	db := w.db()
	w.volumes++
	w.apply(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s-%[2]d}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /data}
  claimRef: {namespace: %[1]s, name: %[3]s}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-%[4]d]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: %[3]s
  namespace: %[1]s
  labels: {cnpg.io/cluster: db, cnpg.io/instanceName: %[3]s, cnpg.io/pvcRole: PG_DATA}
  annotations: {cnpg.io/pvcStatus: ready}
  ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: db, uid: %[5]q, controller: true}]
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: %[6]s, volumeName: %[1]s-%[2]d}
`, w.namespace, w.volumes, name, node, db.UID, db.class())
	w.addPod(name, node)
}

func (w *world) addPod(name string, node int) {
	w.Helper()
	db := w.db()
	spec := corev1.PodSpec{
		NodeName: fmt.Sprint("node-", node), TerminationGracePeriodSeconds: new(int64),
		Containers: []corev1.Container{{Name: "postgres", Image: db.Spec.ImageName, Resources: db.Spec.Resources}},
	}
	if db.strict() {
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey:   corev1.LabelHostname,
			LabelSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: podRoleLabel, Operator: "In", Values: []string{"instance"}}}},
		}}}}
	}
	made, err := json.Marshal(spec)
	w.must(err)
	w.must(kube.Pods.Apply(w.Context(), w.site.API, &corev1.Pod{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Name: name, Namespace: w.namespace, Annotations: map[string]string{podSpecAnnotation: string(made)},
		Labels: map[string]string{clusterLabel: "db", podRoleLabel: "instance"},
	}}))
	w.setReady(name, corev1.ConditionTrue)
}

func (w *world) setReady(name string, ready corev1.ConditionStatus) {
	w.Helper()
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "status": %q}]}}`, ready)
	w.must(kube.Pods.PatchJSON(w.Context(), w.site.API, w.namespace, name, patch, "status"))
}

// operate does a plan while it plays the operator, which clones onto one node. It returns what that saw happen.
func (w *world) operate(plan storage.Plan, clonesTo int) (events []string) {
	w.Helper()
	done := make(chan error, 1)
	go func() { done <- storagetest.Do(w.Context(), plan) }()
	for tick := time.Tick(20 * time.Millisecond); ; {
		select {
		case err := <-done:
			w.must(err)
			return events
		case <-tick:
		}
		db := w.db()
		if target := db.Status.TargetPrimary; target != db.Status.CurrentPrimary {
			events = append(events, "promote "+target)
			w.setPrimary(target, target)
		}
		for n := range db.Spec.Instances {
			if name := fmt.Sprint("db-", n+1); db.named(name).name == "" && clonesTo > 0 {
				events = append(events, "clone "+name)
				w.addInstance(name, clonesTo)
			}
		}
	}
}

// layout is like "db-1@node-1*", where the star marks the primary.
func (w *world) layout() (places []string) {
	w.Helper()
	db := w.db()
	for _, one := range db.where(instance.hasData) {
		places = append(places, one.name+"@"+one.node.Name+map[bool]string{true: "*"}[one.name == db.Status.CurrentPrimary])
	}
	return places
}

func (w *world) want(got []string, want ...string) {
	w.Helper()
	if !slices.Equal(got, want) {
		w.Fatalf("got %q, want %q", got, want)
	}
}

// wantText looks in anything as it prints.
func wantText[T any](t testing.TB, value T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprintf("%+v", value); !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}
