//go:build linux && long

package ceph

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
)

const realLimit = 5 * time.Minute

// kubelet stops a real OSD whose Deployment has no replicas.
type kubelet struct {
	*world
	daemons *realCeph
	next    http.RoundTripper
}

func (k kubelet) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := k.next.RoundTrip(request)
	if request.Method != http.MethodGet {
		for _, d := range get(k.world, kube.Deployments, defaultNamespace) {
			if *d.Spec.Replicas == 0 {
				k.daemons.stop("osd." + d.Labels[osdIDLabel])
			}
		}
	}
	return response, err
}

// realWorld has the objects that the stand-in for Rook makes on five nodes, and real daemons behind them.
func realWorld(t *testing.T) (*world, *realCeph) {
	api := startAPI(t)
	w := running(t, api, 5)
	w.must(kube.Secrets.PatchJSON(w.ctx, api, defaultNamespace, secretName, fmt.Appendf(nil, `{"stringData": {"fsid": %q}}`, uuid(1000))))
	empty(w, kube.Secrets, "kube-system")
	var devices []string
	for range w.site.Nodes {
		devices = append(devices, loopDevice(t, "6G"))
	}
	c := startCeph(t, "a", "b", "c")
	var entries []string
	for i, node := range w.site.Nodes {
		w.spec.Ceph.Disks[i].Device = devices[i]
		entries = append(entries, fmt.Sprintf(`{"name": %q, "devices": [{"name": %q}]}`, node.Name, devices[i]))
		c.addOSD(uuid(i+1), node.Name, devices[i])
	}
	w.must(clusters.PatchJSON(w.ctx, api, defaultNamespace, defaultNamespace, fmt.Appendf(nil, `{"spec": {"storage": {"nodes": [%s]}}}`, strings.Join(entries, ","))))
	c.run("ceph", "osd", "pool", "create", blockPool, "16")

	config := api.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return kubelet{w, c, next} })
	var err error
	w.site.API, err = kube.New(config)
	w.must(err)
	w.site.Wait.Duration = realLimit
	w.site.Exec = func(ctx context.Context, _, _ string, command ...string) ([]byte, error) {
		return output(c.command(ctx, command...))
	}
	w.onHost = here(func(node storage.Node) string { return c.dir + "/host-" + string(rune('a'+node.IP.As4()[3]-1)) })
	return w, c
}

func TestRealCeph(t *testing.T) {
	w, c := realWorld(t)
	t.Log(c.run("ceph", "version"))
	stored := map[string]string{}
	for n := range 24 {
		name := fmt.Sprint("object-", n)
		stored[name] = strings.Repeat(rand.Text(), 10000)
		write(t, c.dir+"/"+name, 0, []byte(stored[name]))
		c.run("rados", "-p", blockPool, "put", name, c.dir+"/"+name)
	}
	r, err := w.find(w.ctx, w.site)
	w.must(err)
	await := func(what string, holds func([]placementGroup) bool) {
		w.must(w.site.Wait.For(w.ctx, what, func(ctx context.Context) error {
			groups, err := r.placementGroups(ctx)
			if err == nil && !holds(groups) {
				err = errors.New(fmt.Sprint(groups))
			}
			return err
		}))
	}
	clean := func(groups []placementGroup) bool {
		return len(groups) > 16 && len(where(groups, func(g placementGroup) bool { return g.State != "active+clean" })) == 0
	}
	is := func(wanted string) {
		t.Helper()
		m, err := r.readMap(w.ctx)
		w.must(err)
		monitors, err := r.readMonitors(w.ctx)
		w.must(err)
		buckets := each(where(m.tree, func(item treeItem) bool { return item.Type == "host" }), func(item treeItem) string { return item.Name })
		same(t, fmt.Sprintf("%s on %s; monitors %s; sizes %v", names(where(m.OSDs, osd.serves)), distinct(buckets), monitorNames(monitors), each(m.Pools, func(p pool) int { return p.Size })), wanted)
		for name, content := range stored {
			if c.run("rados", "-p", blockPool, "get", name, "-") != content {
				t.Fatalf("%s has changed", name)
			}
		}
	}
	blank := func(n int, device string) bool {
		id, err := r.readIdentity(w.ctx)
		w.must(err)
		found, err := r.inspect(w.ctx, *w.node(n), identity{secret: id.secret}, []string{device})
		w.must(err)
		same(t, found.stale, "[]")
		return found.disks[0].blank()
	}
	disks := each(w.site.Nodes, func(node storage.Node) string { return w.named(node)[0] })
	await("clean data", clean)
	same(t, steps(w.converge(w.Sync)), "keep a copy of Ceph's fsid, keys and monitor addresses in the "+copyPlace)
	same(t, blank(1, disks[0]), "false")
	foreign, err := r.inspect(w.ctx, *w.node(1), identity{}, disks[:1])
	w.must(err)
	mentions(t, foreign, "another Ceph cluster ("+c.fsid, "mon-a")
	status, err := w.Status(w.ctx, w.site)
	w.must(err)
	same(t, status.Problems, "[]")

	t.Log("a dead host is judged, and purged once it is no node")
	c.stop("osd.4")
	c.run("ceph", "osd", "down", "4")
	await("the others to take over", func(groups []placementGroup) bool {
		return len(where(groups, func(g placementGroup) bool {
			return !g.is("active") || g.is("stale") || among([]osd{{ID: 4}}, g.Acting[0])
		})) == 0
	})
	w.die(5)
	w.converge(w.Evacuate)
	w.site.Nodes = w.site.Nodes[:4]
	mentions(t, steps(w.converge(w.Sync)), "purge osd.4")
	is("osd.0, osd.1, osd.2, osd.3 on [node-1 node-2 node-3 node-4]; monitors a, b, c; sizes [3 3]")

	t.Log("an OSD whose data cannot move is not purged, and is put back")
	c.run("ceph", "osd", "set", "norecover")
	c.run("ceph", "osd", "set", "nobackfill")
	w.leave(4)
	plan := w.ask(w.Evacuate)
	w.must(plan.Actions[0].Do(w.ctx))
	w.site.Wait.Duration = 20 * time.Second
	mentions(t, plan.Actions[2].Detail, "stop and purge")
	if err = plan.Actions[2].Do(w.ctx); err == nil {
		t.Fatal("osd.3 was purged before its objects were copied")
	}
	t.Logf("%v; safe-to-destroy alone says: %s", err, c.run("ceph", "--format=json", "osd", "safe-to-destroy", "3"))
	w.site.Wait.Duration = realLimit
	w.stay(4)
	w.spec.Ceph.Disks[3].Device = disks[3]
	mentions(t, steps(w.converge(w.Sync)), "put osd.3 of node-4 back")
	c.run("ceph", "osd", "unset", "norecover")
	c.run("ceph", "osd", "unset", "nobackfill")
	is("osd.0, osd.1, osd.2, osd.3 on [node-1 node-2 node-3 node-4]; monitors a, b, c; sizes [3 3]")

	t.Log("two of four hosts leave")
	w.leave(3, 4)
	t.Log(steps(w.converge(w.Evacuate)))
	same(t, []bool{blank(3, disks[2]), blank(4, disks[3])}, "[true true]")
	c.stop("mon.c")
	w.site.Nodes = w.site.Nodes[:2]
	is("osd.0, osd.1 on [node-1 node-2]; monitors a; sizes [2 2]")

	t.Log("a user's pool that needs both hosts is a loss, and the rest is moved all the same")
	c.run("ceph", "osd", "pool", "create", "theirs", "4", "--size", "2")
	c.run("rados", "-p", "theirs", "put", "object", c.dir+"/object-0")
	await("clean data", clean)
	w.leave(2)
	plan = w.ask(w.Evacuate)
	mentions(t, plan.Losses, "pool theirs keeps 2 copies")
	omits(t, plan.Losses, blockPool)
	w.must(storagetest.Do(w.ctx, plan))
	is("osd.0 on [node-1]; monitors a; sizes [1 1 2]")
	same(t, c.run("rados", "-p", "theirs", "get", "object", "-") == stored["object-0"], "true")
}
