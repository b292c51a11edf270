package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// createdAnnotation tells a Cluster that Slipway made from one that it adopted.
const createdAnnotation = "slipway.io/created"

// oneStandby makes a commit wait for a standby whenever one is up.
var oneStandby = synchronous{Method: "any", Number: 1, DataDurability: preferred}

// newCluster lacks the default image.
func newCluster(site *storage.Site, spec clusterfile.Postgres, class string) *cluster {
	made := &cluster{
		ObjectMeta: metav1.ObjectMeta{Name: spec.Name, Namespace: spec.Namespace, Annotations: map[string]string{createdAnnotation: "true"}},
		Spec: clusterSpec{
			Instances: spec.Instances, ImageName: spec.Image, EnableSuperuserAccess: ptr.To(false), PrimaryUpdateMethod: "switchover",
			Bootstrap: bootstrap{InitDB: application{Database: spec.Database, Owner: spec.Owner}},
			Storage:   volumeSpec{Size: spec.Size, Class: class},
			Resources: resourcesFor(spec, nil),
			Affinity:  affinity{Type: antiAffinityFor(site, spec)},
		},
	}
	if spec.Instances > 1 {
		made.Spec.PostgreSQL.Synchronous = &oneStandby
	}
	return made
}

// defaultImage is empty if the choice is the operator's.
func (p provider) defaultImage(ctx context.Context, site *storage.Site) (string, error) {
	installed, err := p.operator.Find(ctx, site)
	if err != nil || installed != nil && !installed.Ours {
		return "", err
	}
	content, err := site.Bundles.Read(ctx, site.Bundles.Choose(p.operator.Addon, p.operator.Version))
	if err != nil {
		return "", err
	}
	for _, image := range content.Images {
		if strings.HasPrefix(path.Base(image), "postgresql:") {
			return image, nil
		}
	}
	return "", nil
}

// antiAffinityFor is strict only with a node to spare, as a drained instance would otherwise have nowhere to go.
func antiAffinityFor(site *storage.Site, spec clusterfile.Postgres) string {
	if len(site.Where(storage.Node.Eligible)) > spec.Instances {
		return required
	}
	return preferred
}

// resourcesFor keeps what an adopted database has, wherever the Clusterfile is silent.
func resourcesFor(spec clusterfile.Postgres, db *database) (wanted corev1.ResourceRequirements) {
	if db != nil {
		wanted = *db.Spec.Resources.DeepCopy()
	}
	for _, list := range []*corev1.ResourceList{&wanted.Requests, &wanted.Limits} {
		for name, amount := range map[corev1.ResourceName]resource.Quantity{corev1.ResourceCPU: spec.CPU, corev1.ResourceMemory: spec.Memory} {
			if !amount.IsZero() {
				merged := corev1.ResourceList{}
				maps.Copy(merged, *list)
				merged[name], *list = amount, merged
			} else if db != nil && metav1.HasAnnotation(db.ObjectMeta, createdAnnotation) {
				delete(*list, name)
			}
		}
	}
	return wanted
}

func sameResources(a, b corev1.ResourceRequirements) bool { return equality.Semantic.DeepEqual(a, b) }

// edit is one field of a Cluster's spec. A nil value removes it.
type edit struct {
	path   string
	value  any
	detail string
}

// edits are what a database lacks and can take now. All its other fields are left alone.
func (db *database) edits(spec clusterfile.Postgres) (edits []edit) {
	live := db.Spec
	// A pod with the strict rule would keep a new instance off its node for good, so those are restarted first.
	rule := db.antiAffinityFor(spec)
	if rule != live.Affinity.Type {
		edits = append(edits, edit{"affinity.podAntiAffinityType", rule, rule + " anti-affinity"})
	}
	instances := spec.Instances
	if instances > live.Instances && antiAffinityFor(db.site, spec) == preferred && (db.strict() || db.count(instance.repels) > 0) {
		instances = live.Instances
	}
	if instances != live.Instances {
		edits = append(edits, edit{"instances", instances, ""})
	}
	if synchronised := live.PostgreSQL.Synchronous != nil; instances == 1 && synchronised {
		edits = append(edits, edit{"postgresql.synchronous", nil, "no synchronous replication"})
	} else if instances > 1 && !synchronised && live.MaxSyncReplicas == 0 {
		edits = append(edits, edit{"postgresql.synchronous", oneStandby, "synchronous replication"})
	}
	if spec.Size.Cmp(db.size()) > 0 {
		edits = append(edits, edit{"storage.size", spec.Size, "volumes of " + spec.Size.String()})
	}
	if spec.Image != "" && spec.Image != live.ImageName {
		edits = append(edits, edit{"imageName", spec.Image, "image " + spec.Image}, edit{"imageCatalogRef", nil, ""})
	}
	if live.PrimaryUpdateMethod != "switchover" {
		edits = append(edits, edit{"primaryUpdateMethod", "switchover", "updates by switchover"})
	}
	return append(edits, resourceEdits(live.Resources, resourcesFor(spec, db))...)
}

// antiAffinityFor keeps the present rule while a change, which restarts every pod, would leave one with no node.
func (db *database) antiAffinityFor(spec clusterfile.Postgres) string {
	wanted := antiAffinityFor(db.site, spec)
	cordoned := db.count(func(one instance) bool { return one.node.Cordoned && !one.node.Leaving }) > 0
	if !ptr.Deref(db.Spec.Affinity.Enabled, true) || !db.whole() || cordoned || wanted == required && len(db.crowding()) > 0 {
		return db.Spec.Affinity.Type
	}
	return wanted
}

func resourceEdits(live, wanted corev1.ResourceRequirements) (edits []edit) {
	compare := func(part string, live, wanted corev1.ResourceList) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			field := fmt.Sprintf("resources.%ss.%s", part, name)
			if amount, set := wanted[name]; set && !amount.Equal(live[name]) {
				edits = append(edits, edit{field, amount, fmt.Sprintf("a %s %s of %s", name, part, &amount)})
			} else if _, had := live[name]; had && !set {
				edits = append(edits, edit{field, nil, fmt.Sprintf("no %s %s", name, part)})
			}
		}
	}
	compare("request", live.Requests, wanted.Requests)
	compare("limit", live.Limits, wanted.Limits)
	return edits
}

// patchOf is a JSON merge patch.
func patchOf(edits []edit) ([]byte, error) {
	patch := map[string]any{}
	for _, edit := range edits {
		parent, fields := patch, strings.Split("spec."+edit.path, ".")
		for _, field := range fields[:len(fields)-1] {
			child, exists := parent[field].(map[string]any)
			if !exists {
				child = map[string]any{}
			}
			parent[field], parent = child, child
		}
		parent[fields[len(fields)-1]] = edit.value
	}
	return json.Marshal(patch)
}
