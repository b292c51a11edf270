//go:build linux

package ceph

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// The stand-in for Rook's operator and the kubelets. It acts after each of the provider's writes.

func (w *world) reconcile() {
	deployments := get(w, kube.Deployments, "")
	if !w.runPods(deployments) {
		return
	}
	for _, cluster := range get(w, clusters, "") {
		if cluster.DeletionTimestamp != nil {
			w.tearDown(cluster)
			return
		}
		w.makeIdentity()
		w.placeMonitors(cluster.Spec.Mon.Count)
		w.provision(cluster, deployments)
		w.makePools()
	}
}

// runPods reports whether the operator runs.
func (w *world) runPods(deployments []appsv1.Deployment) (operatorRuns bool) {
	for _, d := range deployments {
		if d.Name == operatorName {
			operatorRuns = *d.Spec.Replicas > 0
			if d.Status.ObservedGeneration != d.Generation {
				status := fmt.Appendf(nil, `{"status": {"observedGeneration": %d, "replicas": %[2]d, "updatedReplicas": %[2]d, "readyReplicas": %[2]d, "availableReplicas": %[2]d}}`, d.Generation, *d.Spec.Replicas)
				w.must(kube.Deployments.PatchJSON(w.ctx, w.api, d.Namespace, d.Name, status, "status"))
			}
		}
	}
	for _, o := range w.ceph.osds {
		o.running = w.immortal || slices.ContainsFunc(deployments, func(d appsv1.Deployment) bool { return d.Name == osdDeployment(o.id) && *d.Spec.Replicas > 0 })
	}
	return operatorRuns
}

func (w *world) makeIdentity() {
	if one(w, kube.Secrets, defaultNamespace, secretName) != nil {
		return
	}
	w.identities++
	w.fsid = uuid(1000 + w.identities)
	w.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: rook-ceph},
  stringData: {fsid: %s, mon-secret: %[3]s, ceph-username: client.admin, ceph-secret: %[3]s}}`, secretName, w.fsid, testKey))
}

func (w *world) placeMonitors(count int) {
	endpoints, err := kube.ConfigMaps.Get(w.ctx, w.api, defaultNamespace, endpointsName)
	w.must(err)
	placed, err := placedMonitors(endpoints)
	w.must(err)
	listed := map[string]string{}
	for _, m := range placed {
		listed[m.name] = m.host
	}
	before := maps.Clone(listed)
	// Rook drops one that Ceph no longer has.
	maps.DeleteFunc(listed, func(name, _ string) bool { return w.ceph.mons[name] == "" })
	for _, node := range w.site.Nodes {
		if len(listed) < count && !w.noQuorum && w.takesPods(node) && !node.Tainted && !slices.Contains(slices.Collect(maps.Values(listed)), node.Name) {
			name := string(rune('a' + w.monitorsMade))
			w.monitorsMade++
			listed[name], w.ceph.mons[name] = node.Name, node.Name
		}
	}
	// Rook removes an arbitrary one, which here is the worst choice. It never goes from two to one.
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		if node, _ := w.site.Node(listed[name]); len(listed) > max(count, 2) && !node.Leaving {
			delete(listed, name)
			delete(w.ceph.mons, name)
			w.ceph.harm = append(w.ceph.harm, "Rook was left to choose a monitor to remove")
		}
	}
	if maps.Equal(before, listed) {
		return
	}
	var addresses []string
	mapping := object{}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		addresses, mapping[name] = append(addresses, name+"=10.96.0.9:6789"), object{"Name": listed[name], "Hostname": listed[name]}
	}
	text, err := json.Marshal(object{"node": mapping})
	w.must(err)
	w.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: rook-ceph}, data: {data: %q, mapping: %q, maxMonId: "%d"}}`,
		endpointsName, strings.Join(addresses, ","), text, w.monitorsMade-1))
}

func (w *world) takesPods(node storage.Node) bool {
	return !node.Cordoned && !node.Joining && !w.ceph.off[node.Name]
}

func (w *world) provision(cluster cephCluster, deployments []appsv1.Deployment) {
	if ptr.Deref(cluster.Spec.Storage.UseAllDevices, false) && cluster.Labels[ownLabel] != "" {
		return
	}
	for _, e := range cluster.Spec.Storage.Nodes {
		node, exists := w.site.Node(e.name())
		if !exists || !w.takesPods(node) || (node.Tainted && len(cluster.Spec.Placement["osd"].Tolerations) == 0) {
			continue
		}
		for _, device := range each(e.devices(), pathOf) {
			d := w.disk(node.Name, device)
			if d.signature != "" {
				w.ceph.harm = append(w.ceph.harm, "Rook was given a disk with data")
				continue
			}
			if d.osd == "" {
				w.osdsMade++
				id := 0
				for w.ceph.osd(strconv.Itoa(id)) != nil {
					id++
				}
				d.osd, d.fsid = uuid(w.osdsMade), w.fsid
				w.ceph.osds = append(w.ceph.osds, &fakeOSD{id: id, uuid: d.osd, host: node.Name, running: true, in: true, weight: 0.1, gib: 100})
			}
			known := where(w.ceph.osds, func(o *fakeOSD) bool { return o.uuid == d.osd })
			if len(known) == 0 {
				continue // its pod would crash
			}
			if image := cluster.Spec.CephVersion.Image; !slices.ContainsFunc(deployments, func(d appsv1.Deployment) bool {
				return d.Name == osdDeployment(known[0].id) && imageOf(&d) == image
			}) {
				w.apply(osdDeploymentYAML(known[0].id, node.Name, image))
				known[0].running = true
			}
		}
	}
}

func (w *world) makePools() {
	if len(w.ceph.osds) == 0 {
		return
	}
	ensure := func(name string, spec poolSpec) {
		if w.ceph.pool(name) == nil {
			w.ceph.pools = append(w.ceph.pools, &fakePool{name: name, size: spec.Replicated.Size, gib: 1})
		}
	}
	for _, kind := range []kube.Kind[resource]{blockPools, filesystems, subvolumeGroups} {
		for _, r := range get(w, kind, "") {
			if r.Status.Phase != "" {
				continue
			}
			switch kind {
			case blockPools:
				ensure(strings.Replace(r.Name, "builtin-mgr", r.Spec.Name, 1), r.Spec.poolSpec)
			case filesystems:
				ensure(r.Name+"-metadata", r.Spec.MetadataPool)
				ensure(r.Name+"-"+r.Spec.DataPools[0].Name, r.Spec.DataPools[0])
			}
			w.must(kind.PatchJSON(w.ctx, w.api, r.Namespace, r.Name, []byte(`{"status": {"phase": "Ready"}}`), "status"))
		}
	}
	w.ceph.move()
}

// tearDown refuses while pools or volumes are left.
func (w *world) tearDown(cluster cephCluster) {
	inUse := slices.ContainsFunc(get(w, kube.Volumes, ""), func(volume corev1.PersistentVolume) bool { return volume.Spec.CSI != nil })
	if inUse || len(get(w, blockPools, ""))+len(get(w, filesystems, ""))+len(get(w, subvolumeGroups, "")) > 0 {
		return
	}
	if cluster.Spec.CleanupPolicy.Confirmation == "yes-really-destroy-data" {
		clear(w.disks)
		for _, o := range w.ceph.osds {
			w.apply(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: cleanup-%s, namespace: rook-ceph, labels: {app: rook-ceph-cleanup}},
  spec: {template: {spec: {restartPolicy: Never, nodeSelector: {kubernetes.io/hostname: %[1]s}, containers: [{name: c, image: rook}]}}}}`, o.host))
			w.must(jobs.PatchJSON(w.ctx, w.api, defaultNamespace, "cleanup-"+o.host, []byte(`{"status": {"succeeded": 1}}`), "status"))
		}
	}
	empty(w, clusters, defaultNamespace)
	w.must(kube.Secrets.Delete(w.ctx, w.api, defaultNamespace, secretName))
}

func uuid(n int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", n) }

func deploymentYAML(name, labels, nodeSelector, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: rook-ceph, labels: {%s}},
  spec: {replicas: 1, selector: {matchLabels: {%[2]s}}, template: {metadata: {labels: {%[2]s}},
    spec: {nodeSelector: {%s}, containers: [{name: main, image: "%s"}]}}}}`, name, labels, nodeSelector, image)
}

func osdDeploymentYAML(id int, host, image string) string {
	return deploymentYAML(osdDeployment(id), fmt.Sprintf(`app: rook-ceph-osd, ceph-osd-id: "%d"`, id), "kubernetes.io/hostname: "+host, image)
}
