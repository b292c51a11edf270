//go:build linux

package ceph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kube/kubetest"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const (
	testKey   = "AQBgHzVj+qSaHhAAumVKMr7+s3NYoNkjlbA+KA=="
	testImage = "quay.io/ceph/ceph:v20.2.4"
)

// world is a real API server with Rook's CRDs, and stand-ins for Rook, Ceph and the hosts' disks.
type world struct {
	*testing.T
	provider
	ctx  context.Context
	api  *kube.Client
	site *storage.Site
	ceph fakeCeph

	lock                               sync.Mutex
	disks                              map[string]*fakeDisk
	stale                              map[string]bool
	fsid                               string
	identities, monitorsMade, osdsMade int
	// noQuorum keeps monitors from starting, and immortal keeps OSDs from stopping.
	noQuorum, immortal bool
	// lives is how many more changes the run makes before it is killed, if kill is set.
	lives    int
	kill     context.CancelFunc
	requests int
}

type fakeDisk struct{ signature, osd, fsid string }

func startAPI(t *testing.T) *kube.Client {
	t.Helper()
	crds := kubetest.Shared(t, "crds/rook-v1.20.6")
	api := kubetest.Start(t)
	for _, plural := range []string{clusters.Plural, blockPools.Plural, filesystems.Plural, subvolumeGroups.Plural} {
		kubetest.InstallCRDs(t, api, crds+"/"+plural+".ceph.rook.io.yaml")
	}
	kubetest.Apply(t, api, `{apiVersion: v1, kind: Namespace, metadata: {name: rook-ceph}}`)
	return api
}

// newWorld has no Rook, and nodes whose /dev/sdb is named and blank.
func newWorld(t *testing.T, api *kube.Client, nodes int) *world {
	w := &world{T: t, ctx: context.Background(), api: api, disks: map[string]*fakeDisk{}, stale: map[string]bool{}}
	w.ceph = fakeCeph{mons: map[string]string{}, off: map[string]bool{}}
	w.provider = provider{&clusterfile.Storage{Provider: clusterfile.ProviderCeph, Ceph: clusterfile.Ceph{Monitors: 3}}, w.runOnHost}
	config := api.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return watched{w, next} })
	client, err := kube.New(config)
	w.must(err)
	w.site = storagetest.NewSite(t, client, 0, charts(t, "1.20.6", testImage))
	w.site.Exec, w.site.Wait.Duration = w.exec, 30*time.Second
	for n := 1; n <= nodes; n++ {
		w.join(n)
	}
	t.Cleanup(w.clear)
	return w
}

// running is a world whose Ceph is in step.
func running(t *testing.T, api *kube.Client, nodes int) *world {
	w := newWorld(t, api, nodes)
	w.installRook()
	w.converge(w.Sync)
	return w
}

func (w *world) installRook() {
	w.apply(deploymentYAML(operatorName, "app: rook-ceph-operator", "", "docker.io/rook/ceph:v1.20.6"))
	w.apply(deploymentYAML(toolboxName, "app: rook-ceph-tools", "", testImage))
	w.reconcile()
}

func (w *world) clear() {
	if len(w.ceph.harm) > 0 {
		w.Errorf("harm was done: %q", distinct(w.ceph.harm))
	}
	for _, kind := range []kube.Kind[resource]{blockPools, filesystems, subvolumeGroups} {
		empty(w, kind, defaultNamespace)
	}
	empty(w, clusters, defaultNamespace)
	empty(w, kube.Deployments, defaultNamespace)
	empty(w, kube.Secrets, defaultNamespace)
	empty(w, kube.ConfigMaps, defaultNamespace)
	empty(w, kube.Budgets, defaultNamespace)
	empty(w, kube.Secrets, metav1.NamespaceSystem)
	empty(w, kube.Claims, "default")
	empty(w, kube.Pods, "default")
	empty(w, kube.Volumes, "")
	empty(w, kube.StorageClasses, "")
	empty(w, kube.NodeObjects, "")
	empty(w, attachments, "")
}

func empty[T any](w *world, kind kube.Kind[T], namespace string) {
	for _, item := range get(w, kube.Kind[metav1.PartialObjectMetadata](kind), namespace) {
		w.must(kind.Delete(w.ctx, w.api, namespace, item.Name))
		if len(item.Finalizers) > 0 {
			w.must(kind.PatchJSON(w.ctx, w.api, namespace, item.Name, []byte(`{"metadata": {"finalizers": null}}`)))
		}
	}
}

func get[T any](w *world, kind kube.Kind[T], namespace string) []T {
	objects, err := kind.List(w.ctx, w.api, namespace, "")
	w.must(err)
	return objects
}

func one[T any](w *world, kind kube.Kind[T], namespace, name string) *T {
	object, err := kind.Get(w.ctx, w.api, namespace, name)
	w.must(err)
	return object
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) apply(text string) {
	manifest, err := kube.ParseManifest([]byte("---\n" + text))
	w.must(err)
	for _, item := range manifest {
		kind := kube.Kind[object]{APIVersion: item.GetAPIVersion(), Name: item.GetKind(), Plural: plural(item.GetKind())}
		w.must(kind.Apply(w.ctx, w.api, &item.Object))
	}
}

func plural(kind string) string {
	return strings.Replace(strings.ToLower(kind)+"s", "classs", "classes", 1)
}

type watched struct {
	*world
	next http.RoundTripper
}

func (w watched) RoundTrip(request *http.Request) (*http.Response, error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.requests++
	if request.Method == http.MethodGet {
		return w.next.RoundTrip(request)
	}
	if w.killed() {
		return &http.Response{StatusCode: http.StatusBadRequest, Body: io.NopCloser(strings.NewReader("killed")), Request: request}, nil
	}
	defer w.reconcile()
	return w.next.RoundTrip(request)
}

// killed is asked before each change. Like a process that is gone, a killed run cannot even clean up.
func (w *world) killed() bool {
	if w.lives--; w.kill == nil || w.lives >= 0 {
		return false
	}
	w.kill()
	return true
}

// killAfter reports whether the plan had more changes than that.
func (w *world) killAfter(changes int, question storagetest.Question) bool {
	plan := w.ask(question)
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	w.lives, w.kill = changes, cancel
	err := storagetest.Do(ctx, plan)
	if w.kill = nil; w.lives >= 0 {
		w.must(err)
	}
	return w.lives < 0
}

func (w *world) exec(_ context.Context, namespace, pod string, command ...string) ([]byte, error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if namespace != defaultNamespace || pod != "deployment/rook-ceph-tools" || strings.Contains(strings.Join(command, " "), testKey) {
		w.Errorf("ran %q in %s/%s", command, namespace, pod)
	}
	if 2*len(w.ceph.quorum()) <= len(w.ceph.mons) {
		return nil, errors.New("timed out")
	}
	args := command[3:]
	if answer, isQuestion := w.ceph.answer(args); isQuestion {
		return json.Marshal(answer)
	}
	if w.killed() {
		return nil, errors.New("killed")
	}
	if i := slices.Index(args, "purge"); i >= 0 && *one(w, kube.Deployments, defaultNamespace, operatorName).Spec.Replicas > 0 {
		w.ceph.harm = append(w.ceph.harm, "purged while the operator ran")
	}
	return nil, w.ceph.change(args)
}

func (w *world) disk(host, device string) *fakeDisk {
	if w.disks[host+device] == nil {
		w.disks[host+device] = &fakeDisk{}
	}
	return w.disks[host+device]
}

// runOnHost answers as the two scripts do, which TestDisks runs on real devices.
func (w *world) runOnHost(_ context.Context, node storage.Node, args ...string) (output []byte, err error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if args[2] == wipeScript {
		if d := w.disk(node.Name, args[4]); d.osd == args[5] && d.fsid == args[6] && !w.killed() {
			*d = fakeDisk{}
			return nil, nil
		}
		return nil, errors.New("not wiped")
	}
	for _, device := range args[6:] {
		output = fmt.Appendf(output, "disk %s\nreal %[1]s\nmember %[1]s disk 107374182400 0 \n", device)
		if d := w.disk(node.Name, device); d.osd != "" {
			output = fmt.Appendf(output, "signature ceph_bluestore\nosd %s %s\n", d.osd, d.fsid)
		} else if d.signature != "" {
			output = fmt.Appendf(output, "signature %s\n", d.signature)
		}
	}
	if w.stale[node.Name] {
		output = append(output, "stale /var/lib/rook/mon-z\n"...)
	}
	return output, nil
}

func (w *world) join(n int) *storage.Node {
	node := storagetest.Node(n)
	node.Host = &checker.Host{}
	w.site.Nodes = append(w.site.Nodes, node)
	w.spec.Ceph.Disks = append(w.spec.Ceph.Disks, clusterfile.Disk{Host: node.IP, Device: "/dev/sdb"})
	return w.node(n)
}

func (w *world) node(n int) *storage.Node {
	return &w.site.Nodes[slices.IndexFunc(w.site.Nodes, func(node storage.Node) bool { return node.IP == storagetest.Node(n).IP })]
}

func (w *world) unname(n int) {
	w.spec.Ceph.Disks = slices.DeleteFunc(w.spec.Ceph.Disks, func(d clusterfile.Disk) bool { return d.Host == storagetest.Node(n).IP })
}

// leave also drops the nodes' disks from the file, as a user would.
func (w *world) leave(numbers ...int) {
	for _, n := range numbers {
		w.node(n).Leaving, w.node(n).Cordoned = true, true
		w.unname(n)
	}
}

func (w *world) stay(n int) {
	w.site.Nodes = slices.DeleteFunc(w.site.Nodes, func(node storage.Node) bool { return node.IP == storagetest.Node(n).IP })
	w.join(n)
}

func (w *world) powerOff(n int) {
	w.node(n).Ready, w.node(n).Host, w.ceph.off[w.node(n).Name] = false, nil, true
}

func (w *world) die(n int) {
	w.powerOff(n)
	w.leave(n)
	w.node(n).Dead = true
}

// depart is the drain and the deletion of all leaving nodes at once.
func (w *world) depart() {
	for _, node := range w.site.Leaving() {
		w.ceph.off[node.Name] = true
	}
	w.site.Nodes = w.site.Where(func(node storage.Node) bool { return !node.Leaving })
	if 2*len(w.ceph.quorum()) <= len(w.ceph.mons) {
		w.ceph.harm = append(w.ceph.harm, "quorum lost")
	}
}

func (w *world) addVolume(name, pool string) {
	w.apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-%s}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  claimRef: {namespace: default, name: %[1]s}, csi: {driver: rook-ceph.rbd.csi.ceph.com, volumeHandle: h, volumeAttributes: {clusterID: rook-ceph, pool: %[2]s}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s, namespace: default},
  spec: {volumeName: pv-%[1]s, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, name, pool))
}
