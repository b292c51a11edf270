package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// syncOne plans the writes to one database, which is nil unless it exists, and says whether to wait for it.
func (p provider) syncOne(ctx context.Context, site *storage.Site, spec clusterfile.Postgres, db *database, ledger ledger) (plan storage.Plan, awaited bool, err error) {
	class, obstacles, err := checkVolumes(ctx, site, spec, db)
	if err != nil {
		return plan, false, err
	}
	overdrawn, err := ledger.charge(ctx, site, spec, class, db)
	if err != nil {
		return plan, false, err
	}
	plan.Obstacles = slices.Concat(obstacles, checkApplication(spec, db), overdrawn)
	made := newCluster(site, spec, class)
	if db == nil {
		awaited, err = true, p.planCreation(ctx, site, &plan, made)
	} else {
		awaited, made = db.planUpdate(ctx, &plan, spec), db.cluster
	}
	return plan, awaited, cmp.Or(err, ensureConnection(ctx, site, &plan, made))
}

func (p provider) planCreation(ctx context.Context, site *storage.Site, plan *storage.Plan, made *cluster) error {
	namespace, err := kube.Namespaces.Get(ctx, site.API, "", made.Namespace)
	first := slices.IndexFunc(p.databases, func(spec clusterfile.Postgres) bool { return spec.Namespace == made.Namespace })
	if namespace == nil && err == nil && p.databases[first].Name == made.Name {
		err = storage.Ensure(ctx, site, plan, kube.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: made.Namespace}}, "create namespace %s", made.Namespace)
	}
	complete := func(ctx context.Context) (err error) {
		if made.Spec.ImageName == "" {
			made.Spec.ImageName, err = p.defaultImage(ctx, site)
		}
		return err
	}
	plan.Actions = append(plan.Actions, storage.Action{
		Detail: fmt.Sprintf("create %s with %s of %s in StorageClass %s", made, instances(made.Spec.Instances), &made.Spec.Storage.Size, made.Spec.Storage.Class),
		Manifest: func(ctx context.Context) (string, error) {
			if err := complete(ctx); err != nil {
				return "", err
			}
			return clusters.Manifest(made)
		},
		Do: func(ctx context.Context) error {
			if err := complete(ctx); err != nil {
				return err
			}
			return site.Retry(ctx, made.String()+" to be accepted", func(ctx context.Context) error { return clusters.Apply(ctx, site.API, made) })
		},
	})
	return err
}

// planUpdate reports whether there is anything to wait for.
func (db *database) planUpdate(ctx context.Context, plan *storage.Plan, spec clusterfile.Postgres) bool {
	var details []string
	if surplus := db.Spec.Instances - spec.Instances; surplus > 0 {
		plan.Removes = true
		details = append(details, fmt.Sprintf("%s (deleting %d of its %d, volumes included)", instances(spec.Instances), surplus, db.Spec.Instances))
	} else if surplus < 0 {
		details = append(details, instances(spec.Instances))
	}
	for _, edit := range db.edits(spec) {
		if edit.detail != "" {
			details = append(details, edit.detail)
		}
	}
	if len(details) > 0 {
		plan.Actions = append(plan.Actions, storage.Action{
			Detail: fmt.Sprintf("give %s %s", db, strings.Join(details, ", ")),
			Do:     func(ctx context.Context) error { return db.update(ctx, spec) },
			Manifest: func(context.Context) (string, error) {
				patch, err := patchOf(db.edits(spec))
				if err == nil {
					patch, err = yaml.JSONToYAML(patch)
				}
				return fmt.Sprintf("# Merged into Cluster %s/%s\n%s", db.Namespace, db.Name, patch), err
			},
		})
	}
	switch {
	case db.hibernates():
		plan.Warn("%s hibernates", db)
		return false
	case db.lost():
		plan.Warn("%s has lost every copy of its data: to start it empty, drop its document, apply with --allow-data-loss, and add it again", db)
		return false
	case db.shutOut():
		plan.Warn("%s has its data only on tainted nodes: give its Cluster a toleration in spec.affinity.tolerations", db)
		return false
	case db.strict() && !db.whole() && len(db.site.Where(storage.Node.Eligible)) < db.Spec.Instances:
		plan.Warn("%s has an instance that waits for a node of its own: add one", db)
		return false
	}
	return len(details) > 0 || db.canSpread() || db.healthy(ctx) != nil
}

func (db *database) update(ctx context.Context, spec clusterfile.Postgres) error {
	patch, err := patchOf(db.edits(spec))
	if err != nil {
		return err
	}
	return db.site.Retry(ctx, db.String()+" to be accepted", func(ctx context.Context) error {
		return clusters.PatchJSON(ctx, db.site.API, db.Namespace, db.Name, patch)
	})
}

func instances(count int) string {
	if count == 1 {
		return "1 instance"
	}
	return fmt.Sprint(count, " instances")
}
