//go:build linux

package longhorn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/helm/helmtest"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// This file stands in for longhorn-manager, which cannot run here. It follows the rules of that program's controllers.

var background = context.Background()

func (w *world) create(text string) error {
	var object unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		return err
	}
	plural := strings.ToLower(object.GetKind()) + "s"
	kind := kube.Kind[unstructured.Unstructured]{APIVersion: object.GetAPIVersion(), Name: object.GetKind(), Plural: strings.Replace(plural, "sss", "sses", 1)}
	return kind.Apply(background, w.api, &object)
}

func (w *world) object(kind, name, format string, args ...any) error {
	return w.create(fmt.Sprintf("{apiVersion: longhorn.io/v1beta2, kind: %s, metadata: {name: %s, namespace: %s}, %s}", kind, name, w.namespace, fmt.Sprintf(format, args...)))
}

func (w *world) patch(kind anyKind, name, text string, subresource ...string) error {
	body, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return err
	}
	return kind.PatchJSON(background, w.api, w.namespace, name, body, subresource...)
}

func (w *world) status(kind anyKind, name, format string, args ...any) error {
	key, text := kind.Name+name, "status: "+fmt.Sprintf(format, args...)
	if w.written[key] == text {
		return nil
	}
	w.written[key] = text
	return w.patch(kind, name, text, "status")
}

func (w *world) newReplica(volume, node, healthyAt string) error {
	return w.object("Replica", volume+"-"+node, `spec: {volumeName: %s, nodeID: %s, active: true, healthyAt: %q, lastHealthyAt: %[3]q}`, volume, node, healthyAt)
}

func (w *world) round() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	// Any list carries the revision of the whole store.
	list, err := w.client.CoreV1().LimitRanges("").List(background, metav1.ListOptions{Limit: 1})
	if err == nil && list.ResourceVersion != w.reconciled {
		w.reconciled, err = list.ResourceVersion, w.reconcile()
	}
	if unlessGone(err) != nil {
		w.t.Errorf("the stand-in controller: %v", err)
	}
}

func (w *world) reconcile() error {
	c, err := readCluster(background, w.site)
	if err != nil || c.manager == nil {
		return err
	}
	err = errors.Join(w.start(c), w.reconcileNodes(c), w.reconcileTarget(c))
	for _, held := range c.holdings {
		err = errors.Join(err, w.reconcileVolume(c, held))
	}
	return err
}

// start does what the manager does as it comes up, and what Kubernetes' own controllers would.
func (w *world) start(c *cluster) (err error) {
	if c.setting(countSetting) == "" {
		err = errors.Join(w.object("Setting", countSetting, `value: "3"`), w.object("Setting", confirmationSetting, `value: "false"`),
			w.object("BackupTarget", "default", `spec: {pollInterval: 5m0s}`), w.create(daemonSet(pluginName, w.namespace, w.version)))
	}
	up := len(w.site.Where(func(node storage.Node) bool { return node.Ready }))
	for name, generation := range map[string]int64{c.manager.Name: c.manager.Generation, pluginName: 1} {
		err = errors.Join(err, w.status(raw(kube.DaemonSets), name, `{observedGeneration: %d, desiredNumberScheduled: %d, updatedNumberScheduled: %[2]d, numberAvailable: %d}`,
			generation, len(w.site.Nodes), up))
	}
	return errors.Join(err, helmtest.EndJobs(background, w.api, w.namespace, c.setting(confirmationSetting) == "true"))
}

func (w *world) reconcileNodes(c *cluster) (err error) {
	for _, member := range w.site.Nodes {
		if c.node(member.Name) == nil && !member.Tainted && !member.Joining && !slices.Contains(w.quirks.silent, member.Name) {
			delete(w.written, "Node"+member.Name)
			err = errors.Join(err, w.object("Node", member.Name, `spec: {name: %s, allowScheduling: true, disks: {first: {path: /var/lib/longhorn, diskType: filesystem, allowScheduling: true}}}`, member.Name))
			c.nodes = append(c.nodes, node{ObjectMeta: c.meta(member.Name)})
			c.node(member.Name).Spec.Disks = map[string]disk{"first": {}}
		}
	}
	for _, record := range c.nodes {
		err = errors.Join(err, w.reportNode(c, record))
	}
	return err
}

// verdict is a condition that holds unless there is a reason.
func verdict(name, reason string) string {
	status := "True"
	if reason != "" {
		status = "False"
	}
	return fmt.Sprintf(`{type: %s, status: %q, reason: %q, message: %[3]q}`, name, status, reason)
}

func (w *world) reportNode(c *cluster, record node) error {
	var notReady, unschedulable string
	switch member := c.member(record.Name); {
	case member == nil:
		notReady = "KubernetesNodeGone"
	case !member.Ready:
		notReady = "KubernetesNodeNotReady"
	case member.Cordoned:
		unschedulable = "KubernetesNodeCordoned"
	}
	disks := map[string]string{}
	for name := range record.Status.DiskStatus {
		disks[name] = "null"
	}
	for name := range record.Spec.Disks {
		var broken, full string
		if notReady != "" {
			broken = "NodeNotReady"
		} else if slices.Contains(w.quirks.wiped, record.Name+"/"+name) {
			broken = "DiskFilesystemChanged"
		}
		if w.capacity(record.Name) < gib {
			full = "DiskPressure"
		}
		if !w.quirks.syncing {
			disks[name] = fmt.Sprintf(`{storageMaximum: %d, storageAvailable: %[1]d, storageScheduled: %d, conditions: [%s, %s]}`,
				w.capacity(record.Name), scheduled(c, record.Name), verdict("Ready", broken), verdict("Schedulable", cmp.Or(broken, full)))
		}
	}
	var entries []string
	for name, status := range disks {
		entries = append(entries, name+": "+status)
	}
	slices.Sort(entries)
	return w.status(raw(nodes), record.Name, `{conditions: [%s, %s], diskStatus: {%s}}`, verdict("Ready", notReady), verdict("Schedulable", unschedulable), listed(entries))
}

func (w *world) capacity(node string) int64 { return cmp.Or(w.quirks.capacity[node], 100*gib) }

func scheduled(c *cluster, node string) (size int64) {
	for _, held := range on(node, c.holdings) {
		size += held.Spec.Size
	}
	return size
}

func (w *world) vacantNode(c *cluster, held holding) *node {
	return first(c.nodes, func(record node) bool {
		for name, status := range record.Status.DiskStatus {
			if record.Spec.Disks[name].AllowScheduling && status.Conditions.schedulable() {
				return record.Spec.AllowScheduling && record.Status.Conditions.schedulable() && !held.pinned() &&
					!held.touches(named(record.Name)) && scheduled(c, record.Name)+held.Spec.Size <= w.capacity(record.Name)
			}
		}
		return false
	})
}

// reconcileVolume takes one step. An evicted replica goes only once the volume has more healthy ones than its count.
func (w *world) reconcileVolume(c *cluster, held holding) error {
	isDown := func(node string) bool { return c.member(node) == nil || !c.member(node).Ready }
	isEvicted := func(node string) bool {
		return !isDown(node) && c.node(node) != nil && c.node(node).Spec.EvictionRequested
	}
	healthy, evicted := held.copies(func(string) bool { return true }), held.copies(isEvicted)
	for _, one := range held.replicas {
		switch node := one.Spec.NodeID; {
		case one.healthy() && held.attached() && isDown(node):
			return w.patch(raw(replicas), one.Name, fmt.Sprintf("spec: {failedAt: %q}", timestamp))
		case one.healthy() && isEvicted(node) && healthy > held.Spec.NumberOfReplicas:
			return replicas.Delete(background, w.api, w.namespace, one.Name)
		case one.Spec.HealthyAt == "" && healthy > 0 && !isEvicted(node):
			return w.rebuild(c, held, one)
		}
	}
	robustness, unschedulable := "unknown", ""
	if held.attached() {
		robustness = "healthy"
		if healthy < held.Spec.NumberOfReplicas {
			robustness = map[bool]string{true: "faulted", false: "degraded"}[healthy == 0]
		}
	}
	if healthy > 0 && healthy-evicted < held.Spec.NumberOfReplicas && (held.attached() || evicted > 0) {
		if target := w.vacantNode(c, held); target != nil {
			return w.newReplica(held.Name, target.Name, "")
		}
		unschedulable = "ReplicaSchedulingFailure"
	}
	return w.status(raw(volumes), held.Name, `{robustness: %s, conditions: [%s]}`, robustness, verdict("Scheduled", unschedulable))
}

func (w *world) rebuild(c *cluster, held holding, one replica) error {
	if progress := c.progress(held) + w.quirks.rebuildStep; progress < 100 {
		return w.status(raw(engines), held.Name, `{rebuildStatus: {address: {isRebuilding: true, progress: %d}}}`, progress)
	}
	return errors.Join(w.patch(raw(replicas), one.Name, fmt.Sprintf("spec: {healthyAt: %q}", timestamp)), w.status(raw(engines), held.Name, `{rebuildStatus: null}`))
}

// reconcileTarget tries the store only when asked to, and until then keeps its earlier verdict.
func (w *world) reconcileTarget(c *cluster) error {
	target, _, err := c.readTarget(background)
	synced := target.Status.LastSyncedAt.Time
	switch {
	case err != nil:
		return err
	case target.Spec.URL == "":
		return w.status(raw(backupTargets), "default", `{available: false, lastSyncedAt: null, conditions: [{type: Unavailable, status: "True", message: backup target URL is empty}]}`)
	case !synced.IsZero() && !target.Spec.SyncRequestedAt.After(synced):
		return nil
	case w.quirks.storeRefusal != "":
		return w.status(raw(backupTargets), "default", `{available: false, conditions: [{type: Unavailable, status: "True", message: %q}]}`, w.quirks.storeRefusal)
	}
	// The cluster's clock is well ahead of ours.
	now := slices.MaxFunc([]time.Time{time.Now().Add(time.Hour), synced.Add(time.Second)}, time.Time.Compare)
	return w.status(raw(backupTargets), "default", `{available: true, lastSyncedAt: %q, conditions: [{type: Unavailable, status: "False"}]}`, now.UTC().Format(time.RFC3339))
}
