package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Remove deletes the provider's databases. It leaves their namespaces, and the operator to Uninstall.
func (p provider) Remove(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	for _, spec := range p.databases {
		db, err := find(ctx, site, spec.Namespace, spec.Name)
		if err != nil {
			return plan, err
		}
		if db != nil {
			problem := db.String() + " would be deleted with all its data"
			if claims := claimsOf(db.instances); len(claims) > 0 {
				problem += " (claims " + strings.Join(claims, ", ") + ")"
			}
			plan.Losses = append(plan.Losses, storage.Loss{Problem: problem, Remedy: "put its Postgres document back"})
			plan.Act(db.remove, "delete %s", db)
		}
		record, err := kube.ConfigMaps.Get(ctx, site.API, spec.Namespace, configMapOf(spec.Name))
		if err != nil {
			return plan, err
		}
		if record != nil && metav1.HasAnnotation(record.ObjectMeta, formatAnnotation) {
			plan.Act(func(ctx context.Context) error { return kube.ConfigMaps.DeleteExactly(ctx, site.API, record, false) }, "delete ConfigMap %s/%s", record.Namespace, record.Name)
		}
	}
	return plan, nil
}

// remove waits for the claims, which Kubernetes deletes after their Cluster, and which would keep a provider from being removed.
func (db *database) remove(ctx context.Context) error {
	if err := clusters.DeleteExactly(ctx, db.site.API, db.cluster, false); err != nil {
		return err
	}
	return db.site.Wait.For(ctx, db.String()+" to go", func(ctx context.Context) error {
		claims, err := kube.Claims.List(ctx, db.site.API, db.Namespace, db.selector())
		if i := slices.IndexFunc(claims, func(claim corev1.PersistentVolumeClaim) bool { return metav1.IsControlledBy(&claim, db.cluster) }); i >= 0 {
			return fmt.Errorf("claim %s is still in use", claims[i].Name)
		}
		return err
	})
}

// Uninstall removes an operator that Slipway installed, unless Clusters remain.
// Those that are dropped do not count, so that a plan can ask before Remove's actions have run.
func Uninstall(ctx context.Context, site *storage.Site, dropped ...clusterfile.Postgres) (storage.Plan, error) {
	plan, err := operator.Uninstall(ctx, site)
	if len(plan.Actions) == 0 {
		return plan, err
	}
	all, err := clusters.List(ctx, site.API, "", "")
	if err != nil {
		return storage.Plan{}, err
	}
	for _, live := range all {
		if !slices.ContainsFunc(dropped, func(spec clusterfile.Postgres) bool {
			return spec.Namespace == live.Namespace && spec.Name == live.Name
		}) {
			return storage.Plan{Warnings: []string{fmt.Sprintf("%s stays installed, as %s needs it", operator.Addon, &live)}}, nil
		}
	}
	return plan, nil
}

// Installed reports whether the cluster has the operator, whoever installed it.
func Installed(ctx context.Context, site *storage.Site) (bool, error) {
	found, err := operator.Find(ctx, site)
	return found != nil, err
}
