package postgres

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// formatAnnotation marks a ConfigMap as Slipway's, and gives the version of its keys.
const (
	formatAnnotation = "slipway.io/connection-format"
	format           = "1"
)

// connection has the names that the operator gives a Cluster's objects.
func (c *cluster) connection() storage.Database {
	return storage.Database{
		Name: c.Name, Namespace: c.Namespace, Instances: c.Spec.Instances, Primary: c.Status.CurrentPrimary,
		Secret: c.application().Secret.Name, ConfigMap: configMapOf(c.Name), Service: c.Name + "-rw", ReadOnlyService: c.Name + "-ro",
	}
}

func configMapOf(database string) string { return database + "-connection" }

func ensureConnection(ctx context.Context, site *storage.Site, plan *storage.Plan, c *cluster) error {
	names, app := c.connection(), c.application()
	live, err := kube.ConfigMaps.Get(ctx, site.API, c.Namespace, names.ConfigMap)
	if err != nil {
		return err
	}
	if live != nil && live.Annotations[formatAnnotation] != format {
		plan.Obstacles = append(plan.Obstacles, storage.Obstacle{
			Check:   "postgres-connection",
			Problem: fmt.Sprintf("ConfigMap %s/%s was made by somebody else, or by a newer Slipway", c.Namespace, names.ConfigMap),
			Remedy:  "rename it or the database, or use the newer Slipway",
		})
		return nil
	}
	return storage.Ensure(ctx, site, plan, kube.ConfigMaps, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: names.ConfigMap, Namespace: c.Namespace, Annotations: map[string]string{formatAnnotation: format}},
		Data: map[string]string{
			"secret": names.Secret, "service": names.Service, "readOnlyService": names.ReadOnlyService,
			"host": names.Service + "." + c.Namespace + ".svc", "port": "5432", "database": app.Database, "user": app.Owner,
		},
	}, "record the connection to %s in ConfigMap %s", c, names.ConfigMap)
}
