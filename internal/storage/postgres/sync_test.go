//go:build linux

package postgres

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func TestANewClusterIsPlannedWithNoAPIAndNoBundle(t *testing.T) {
	site := storagetest.NewSite(t, nil, 3, nil)
	site.Class = "local-path"
	w := &world{T: t, site: site, namespace: "shop"}
	other := w.spec(1)
	other.Name = "other"
	provider := New([]clusterfile.Postgres{w.spec(2), other})
	var plan storage.Plan
	for _, question := range []storagetest.Question{provider.Install, provider.Sync, provider.Evacuate, provider.Remove} {
		plan.Add(storagetest.Ask(t, site, question))
	}
	w.want(storagetest.Details(plan),
		"install cloudnative-pg 1.30.2", "create namespace shop",
		"create database shop/db with 2 instances of 1Gi in StorageClass local-path", "record the connection to database shop/db in ConfigMap db-connection",
		"create database shop/other with 1 instance of 1Gi in StorageClass local-path", "record the connection to database shop/other in ConfigMap other-connection",
		"wait for database shop/db, database shop/other")
	site.Class = ""
	wantText(t, w.sync(w.spec(2)).Obstacles, "names no StorageClass", "add a Storage document")
}

// stored is the Cluster with all its fields.
func (w *world) stored() map[string]any {
	w.Helper()
	live, err := kube.Kind[unstructured.Unstructured](clusters).Get(w.Context(), w.site.API, w.namespace, "db")
	w.must(err)
	return live.Object
}

var syncTests = []scenario{
	{"a database leaves its namespace alone, records its connection and is then in step", func(w *world) {
		before, err := kube.Namespaces.Get(w.Context(), w.site.API, "", w.namespace)
		w.must(err)
		w.running(1, 2)
		wantText(w, w.stored(), "imageName:"+bundledImage, "enableSuperuserAccess:false", "primaryUpdateMethod:switchover",
			"podAntiAffinityType:required", "dataDurability:preferred", "storageClass:fixed")
		after, err := kube.Namespaces.Get(w.Context(), w.site.API, "", w.namespace)
		w.must(err)
		w.want([]string{after.ResourceVersion}, before.ResourceVersion)
		record, err := kube.ConfigMaps.Get(w.Context(), w.site.API, w.namespace, "db-connection")
		w.must(err)
		wantText(w, record.Data, "secret:db-app", "service:db-rw", "readOnlyService:db-ro", "host:db-rw."+w.namespace+".svc")
		w.want(storagetest.Details(w.sync(w.spec(2))))
		status, err := New([]clusterfile.Postgres{w.spec(2)}).Status(w.Context(), w.site)
		w.must(err)
		wantText(w, status.Databases, "Instances:2 Ready:2 Primary:db-1 Secret:db-app ConfigMap:db-connection Service:db-rw")
	}},
	{"a missing namespace is made, and the cluster's default class is taken before the provider's", func(w *world) {
		w.namespace += "-new"
		mark := func(isDefault bool) {
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "%t"}}}`, isDefault)
			w.must(kube.StorageClasses.PatchJSON(w.Context(), w.site.API, "", "growing", patch))
		}
		mark(true)
		defer mark(false)
		w.site.DefaultClass = true
		wantText(w, storagetest.Details(w.sync(w.spec(3))), "in StorageClass fixed")
		w.site.DefaultClass = false
		w.write(w.spec(3))
		wantText(w, w.stored(), "storageClass:growing", "podAntiAffinityType:preferred")
	}},
	{"what cannot change is refused with a way forward", func(w *world) {
		missing := w.spec(2)
		missing.StorageClass = "fast"
		wantText(w, w.sync(missing).Obstacles, "StorageClass fast, which does not exist", "one of fixed, growing")
		w.running(1, 2)
		for problem, change := range map[string]func(*clusterfile.Postgres){
			"cannot shrink from 1Gi to 512Mi":                   func(s *clusterfile.Postgres) { s.Size = resource.MustParse("512Mi") },
			"StorageClass fixed does not expand":                func(s *clusterfile.Postgres) { s.Size = resource.MustParse("2Gi") },
			"cannot move from StorageClass fixed to growing":    func(s *clusterfile.Postgres) { s.StorageClass = "growing" },
			"cannot become shop and app":                        func(s *clusterfile.Postgres) { s.Database = "shop" },
			"set its database to app and its owner to app, and": func(s *clusterfile.Postgres) { s.Owner = "clerk" },
		} {
			spec := w.spec(2)
			change(&spec)
			wantText(w, w.sync(spec).Obstacles, problem)
		}
	}},
	{"an adopted database keeps its image and other settings", func(w *world) {
		w.apply(`apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: db, namespace: %s}
spec:
  instances: 1
  imageName: example.test/own:16.2
  storage: {size: 1Gi, storageClass: growing}
  affinity: {podAntiAffinityType: preferred}
  resources: {requests: {cpu: 300m}}
  postgresql: {parameters: {work_mem: 8MB}}
  bootstrap: {recovery: {source: old, database: app, owner: app, secret: {name: own-login}}}`, w.namespace)
		w.start(1)
		spec := w.spec(3)
		spec.Size, spec.Memory = resource.MustParse("2Gi"), resource.MustParse("1Gi")
		w.write(spec)
		wantText(w, w.stored(), "instances:3", "imageName:example.test/own:16.2", "size:2Gi", "work_mem:8MB", "source:old",
			"requests:map[cpu:300m memory:1Gi]", "dataDurability:preferred")
		wantText(w, w.db().connection(), "Secret:own-login")
	}},
	{"going down to one instance ends synchronous replication, and dropped resources go", func(w *world) {
		spec := w.spec(2)
		spec.CPU = resource.MustParse("1")
		w.write(spec)
		w.start(1, 2)
		w.write(w.spec(1))
		if live := w.db().Spec; live.Instances != 1 || live.PostgreSQL.Synchronous != nil || len(live.Resources.Limits)+len(live.Resources.Requests) > 0 {
			w.Fatalf("%+v", live)
		}
	}},
	{"instances that must share nodes are added only once no pod has the strict rule", func(w *world) {
		w.running(1, 2)
		w.write(w.spec(4))
		wantText(w, w.stored(), "podAntiAffinityType:preferred", "instances:2")
		for node, name := range []string{"db-1", "db-2"} {
			w.must(kube.Pods.Delete(w.Context(), w.site.API, w.namespace, name))
			w.addPod(name, node+1)
		}
		w.write(w.spec(4))
		wantText(w, w.stored(), "instances:4")
	}},
	{"a standby that shares a node is cloned onto a new one, and only once if the scheduler will not have that", func(w *world) {
		w.site.Nodes = w.site.Nodes[:1]
		w.running(1, 1)
		w.want(storagetest.Details(w.sync(w.spec(2))))
		w.site.Nodes = append(w.site.Nodes, storagetest.Node(2), storagetest.Node(3))
		w.want(w.operate(w.sync(w.spec(2)), 1), "clone db-2")
		w.want(storagetest.Details(w.sync(w.spec(2))))
		w.site.Nodes = w.site.Nodes[:2]
		w.want(w.operate(w.sync(w.spec(2)), 2), "clone db-2")
		w.want(w.layout(), "db-1@node-1*", "db-2@node-2")
	}},
	{"a standby whose node has gone is cloned, and a database with no copy is not waited for", func(w *world) {
		w.site.Nodes = w.site.Nodes[:2]
		w.running(1, 2)
		w.setReady("db-2", corev1.ConditionFalse)
		w.site.Nodes[1] = storagetest.Node(3)
		w.want(w.operate(w.sync(w.spec(2)), 3), "clone db-2")
		w.site.Nodes = []storage.Node{storagetest.Node(4)}
		plan := w.sync(w.spec(2))
		w.want(storagetest.Details(plan))
		wantText(w, plan.Warnings, "has lost every copy")
	}},
	{"one database's failure comes last, after the others were applied", func(w *world) {
		w.site.Wait.Duration = time.Second
		broken := w.spec(-1)
		broken.Name = "broken"
		err := storagetest.Do(w.Context(), w.sync(broken, w.spec(2)))
		wantText(w, err, "create database "+w.namespace+"/broken", "spec.instances", "0 of 2 instances are ready")
		wantText(w, w.stored(), "instances:2")
	}},
	{"somebody else's ConfigMap is neither overwritten nor deleted", func(w *world) {
		w.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: db-connection, namespace: %s}", w.namespace)
		wantText(w, w.sync(w.spec(2)).Obstacles, "made by somebody else")
		w.want(storagetest.Details(storagetest.Ask(w.T, w.site, New([]clusterfile.Postgres{w.spec(2)}).Remove)))
	}},
	{"removal is a loss that takes only the given database, and the operator stays for the others", func(w *world) {
		other := w.spec(1)
		other.Name = "other"
		w.write(other)
		w.running(1, 2)
		wantText(w, storagetest.Ask(w.T, w.site, New([]clusterfile.Postgres{w.spec(2)}).Remove).Losses, w.namespace+"/db-1, "+w.namespace+"/db-2")
		remove := New([]clusterfile.Postgres{other}).Remove
		w.must(storagetest.Do(w.Context(), storagetest.Ask(w.T, w.site, remove)))
		w.want(storagetest.Details(storagetest.Ask(w.T, w.site, remove)))
		w.want(storagetest.Details(w.sync(w.spec(2))))
		plan, err := Uninstall(w.Context(), w.site)
		w.must(err)
		w.want(append(storagetest.Details(plan), plan.Warnings...), "cloudnative-pg stays installed, as database "+w.namespace+"/db needs it")
		plan, err = Uninstall(w.Context(), w.site, w.spec(2))
		w.must(err)
		w.want(storagetest.Details(plan), "uninstall cloudnative-pg 1.30.2")
	}},
}
