package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/wait"
)

// database is a Cluster with its pods and volumes, as they were at one moment.
type database struct {
	*cluster
	site      *storage.Site
	instances []instance
}

// find returns nil if there is no such Cluster.
func find(ctx context.Context, site *storage.Site, namespace, name string) (*database, error) {
	live, err := clusters.Get(ctx, site.API, namespace, name)
	if live == nil {
		return nil, err
	}
	return observe(ctx, site, live)
}

// reread is find for a wait, which it ends if the Cluster has gone.
func reread(ctx context.Context, site *storage.Site, namespace, name string) (*database, error) {
	db, err := find(ctx, site, namespace, name)
	if db == nil && err == nil {
		err = wait.GiveUp(fmt.Errorf("%s does not exist", title(namespace, name)))
	}
	return db, err
}

func observe(ctx context.Context, site *storage.Site, live *cluster) (*database, error) {
	pods, err := kube.Pods.List(ctx, site.API, live.Namespace, live.selector()+","+podRoleLabel+"=instance")
	if err != nil {
		return nil, err
	}
	claims, err := kube.Claims.List(ctx, site.API, live.Namespace, live.selector())
	if err != nil {
		return nil, err
	}
	named := map[string]instance{}
	for _, pod := range pods {
		node, _ := site.Node(pod.Spec.NodeName)
		named[pod.Name] = instance{name: pod.Name, pod: &pod, node: node}
	}
	for _, claim := range claims {
		// A claim that was detached from its Cluster keeps the labels, and is the user's.
		if !metav1.IsControlledBy(&claim, live) {
			continue
		}
		one := named[claim.Labels[instanceLabel]]
		one.name, one.claims = claim.Labels[instanceLabel], append(one.claims, claim)
		if claim.Spec.VolumeName != "" {
			volume, err := kube.Volumes.Get(ctx, site.API, "", claim.Spec.VolumeName)
			if err != nil {
				return nil, err
			}
			one.place(site, live, volume)
		}
		named[one.name] = one
	}
	instances := slices.SortedFunc(maps.Values(named), func(a, b instance) int { return strings.Compare(a.name, b.name) })
	return &database{live, site, instances}, nil
}

func (db *database) where(holds func(instance) bool) []instance {
	return slices.DeleteFunc(slices.Clone(db.instances), func(one instance) bool { return !holds(one) })
}

func (db *database) count(holds func(instance) bool) int { return len(db.where(holds)) }

// named is an empty instance if there is none.
func (db *database) named(name string) instance {
	if i := slices.IndexFunc(db.instances, func(one instance) bool { return one.name == name }); i >= 0 {
		return db.instances[i]
	}
	return instance{}
}

func (db *database) primary() instance { return db.named(db.Status.CurrentPrimary) }

// whole is a database with all its instances ready.
func (db *database) whole() bool { return db.count(instance.ready) >= db.Spec.Instances }

// lost is a database that has had a primary, and has no copy left.
func (db *database) lost() bool {
	return db.Status.CurrentPrimary != "" && db.count(func(one instance) bool { return len(one.claims) > 0 && !one.gone }) == 0
}

// led returns nil if a ready primary is in place, and none is about to replace it.
func (db *database) led() error {
	switch status := db.Status; {
	case status.CurrentPrimary == "":
		return errors.New("it has no primary yet")
	case status.CurrentPrimary != status.TargetPrimary:
		return fmt.Errorf("its primary is changing from %s to %s", status.CurrentPrimary, status.TargetPrimary)
	case !db.primary().ready():
		return fmt.Errorf("its primary %s is not ready", status.CurrentPrimary)
	}
	return nil
}

// healthy returns nil once the operator has carried out the whole spec. Its phase alone lags behind a change.
func (db *database) healthy(ctx context.Context) error {
	if db.led() == nil && db.whole() && len(db.instances) == db.Spec.Instances && db.Status.Phase == phaseHealthy &&
		db.count(func(one instance) bool { return one.runs(db.cluster) }) == db.Spec.Instances {
		return nil
	}
	return db.unfinished(ctx)
}

// unfinished says how far the operator is.
func (db *database) unfinished(ctx context.Context) error {
	phase := strings.TrimSuffix(cmp.Or(db.Status.Phase, "not started")+": "+db.Status.PhaseReason, ": ")
	return fmt.Errorf("%d of %d instances are ready (%s)%s", db.count(instance.ready), db.Spec.Instances, phase, db.site.API.PodTrouble(ctx, db.Namespace, db.selector()))
}

// class is that of its volumes.
func (db *database) class() string {
	class := cmp.Or(db.Spec.Storage.Class, ptr.Deref(db.Spec.Storage.Template.StorageClassName, ""))
	for _, claim := range db.dataClaims() {
		class = cmp.Or(class, ptr.Deref(claim.Spec.StorageClassName, ""))
	}
	return class
}

// dataClaims leaves out the volumes for WAL and tablespaces that an adopted database may have.
func (db *database) dataClaims() (claims []corev1.PersistentVolumeClaim) {
	for _, one := range db.instances {
		claims = append(claims, one.claims...)
	}
	return slices.DeleteFunc(claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.Labels[claimRoleLabel] != dataRole })
}

// takers are the nodes that can take a new instance now.
func (db *database) takers() []storage.Node {
	rules := db.Spec.Affinity
	selector := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{
		Spec: corev1.PodSpec{NodeSelector: rules.NodeSelector, Affinity: &corev1.Affinity{NodeAffinity: rules.NodeAffinity}},
	})
	return db.site.Where(func(node storage.Node) bool {
		node.Tainted = db.shuns(node)
		matches, _ := selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}})
		return matches && node.Usable()
	})
}

// claimsOf gives "namespace/name".
func claimsOf(instances []instance) (names []string) {
	for _, one := range instances {
		for _, claim := range one.claims {
			names = append(names, claim.Namespace+"/"+claim.Name)
		}
	}
	return names
}
