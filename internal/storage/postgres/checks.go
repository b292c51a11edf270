package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const migrate = "or add another Postgres document and copy the data over"

func obstacle(check string, spec clusterfile.Postgres, remedy, problem string, args ...any) []storage.Obstacle {
	return []storage.Obstacle{{Check: check, Problem: title(spec.Namespace, spec.Name) + " " + fmt.Sprintf(problem, args...), Remedy: remedy}}
}

// checkVolumes chooses the class of a database, which is nil unless it exists.
func checkVolumes(ctx context.Context, site *storage.Site, spec clusterfile.Postgres, db *database) (class string, _ []storage.Obstacle, err error) {
	classes, err := kube.StorageClasses.List(ctx, site.API, "", "")
	if err != nil {
		return "", nil, err
	}
	class = cmp.Or(spec.StorageClass, defaultClass(site, classes))
	if db != nil {
		class = cmp.Or(db.class(), class)
	}
	i := slices.IndexFunc(classes, func(other storagev1.StorageClass) bool { return other.Name == class })
	choose := "add a Storage document"
	if offered := offeredClasses(site, classes); len(offered) > 0 {
		choose = "set its storageClass to one of " + strings.Join(offered, ", ")
	}
	switch needsVolumes := db == nil || spec.Instances > db.Spec.Instances; {
	case needsVolumes && class == "":
		return class, obstacle("postgres-class", spec, choose, "names no StorageClass, and the cluster has no default one"), nil
	case needsVolumes && i < 0 && class != site.Class:
		if db != nil {
			choose = "create that class again"
		}
		return class, obstacle("postgres-class", spec, choose, "needs StorageClass %s, which does not exist", class), nil
	case db == nil:
		return class, nil, nil
	}
	switch size := db.size(); {
	case spec.StorageClass != "" && spec.StorageClass != class:
		return class, obstacle("postgres-class", spec, fmt.Sprintf("set its storageClass to %s, %s", class, migrate),
			"cannot move from StorageClass %s to %s", class, spec.StorageClass), nil
	case spec.Size.Cmp(size) < 0:
		return class, obstacle("postgres-size", spec, fmt.Sprintf("set its size to %s, %s", &size, migrate), "cannot shrink from %s to %s", &size, &spec.Size), nil
	case spec.Size.Cmp(size) > 0 && (i < 0 || !ptr.Deref(classes[i].AllowVolumeExpansion, false)):
		return class, obstacle("postgres-size", spec, fmt.Sprintf("set its size to %s, %s", &size, migrate),
			"cannot grow from %s to %s, as StorageClass %s does not expand volumes", &size, &spec.Size, class), nil
	}
	return class, nil, nil
}

// defaultClass takes the newest of several defaults, as Kubernetes does.
func defaultClass(site *storage.Site, classes []storagev1.StorageClass) string {
	defaults := slices.DeleteFunc(slices.Clone(classes), func(class storagev1.StorageClass) bool { return !storage.IsDefault(class) })
	if site.DefaultClass && site.Class != "" || len(defaults) == 0 {
		return site.Class
	}
	return slices.MaxFunc(defaults, func(a, b storagev1.StorageClass) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }).Name
}

func offeredClasses(site *storage.Site, classes []storagev1.StorageClass) (names []string) {
	for _, class := range classes {
		names = append(names, class.Name)
	}
	if site.Class != "" && !slices.Contains(names, site.Class) {
		names = append(names, site.Class)
	}
	return names
}

// checkApplication refuses what the operator reads only when it creates a database.
func checkApplication(spec clusterfile.Postgres, db *database) []storage.Obstacle {
	if db == nil {
		return nil
	}
	app := db.application()
	if app.Database == "" || app.Database == spec.Database && app.Owner == spec.Owner {
		return nil
	}
	return obstacle("postgres-database", spec, fmt.Sprintf("set its database to %s and its owner to %s, and make any others with SQL", app.Database, app.Owner),
		"was created with database %s and owner %s, which cannot become %s and %s", app.Database, app.Owner, spec.Database, spec.Owner)
}
