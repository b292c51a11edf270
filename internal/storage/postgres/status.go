package postgres

import (
	"context"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/storage"
)

func (p provider) Status(ctx context.Context, site *storage.Site) (status storage.Status, err error) {
	if len(p.databases) == 0 {
		return status, nil
	}
	if status.Version, err = p.operator.Ready(ctx, site); err != nil {
		status.Problems = append(status.Problems, err.Error())
	}
	for _, spec := range p.databases {
		db, err := find(ctx, site, spec.Namespace, spec.Name)
		if err != nil {
			return status, err
		}
		if db == nil {
			status.Problems = append(status.Problems, title(spec.Namespace, spec.Name)+" does not exist")
			continue
		}
		connection := db.connection()
		connection.Ready = db.count(instance.ready)
		status.Databases = append(status.Databases, connection)
		switch err := db.healthy(ctx); {
		case db.hibernates():
			status.Warnings = append(status.Warnings, fmt.Sprint(db, " hibernates"))
		case err != nil:
			status.Problems = append(status.Problems, fmt.Sprintf("%s: %v", db, err))
		case db.Spec.Instances == 1:
			status.Warnings = append(status.Warnings, fmt.Sprint(db, " has one instance, so it is not highly available"))
		case len(db.crowding()) > 0:
			status.Warnings = append(status.Warnings, fmt.Sprintf("%s has several instances on node %s", db, db.crowding()[0].node.Name))
		}
	}
	return status, nil
}
