package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// passedOverAnnotation stands for the free nodes that the scheduler has once refused an instance, so that it is not cloned for ever.
const passedOverAnnotation = "slipway.io/passed-over"

// crowding are the standbys that share a node with the primary, or with an earlier standby.
func (db *database) crowding() []instance {
	taken := map[string]bool{db.primary().node.Name: true}
	return db.where(func(one instance) bool {
		shares := taken[one.node.Name]
		taken[one.node.Name] = true
		return shares && one.node.Name != "" && one.stays() && one.name != db.Status.CurrentPrimary
	})
}

// freeNodes is a digest of those that could take an instance and have none. It is empty if there are none.
func (db *database) freeNodes() string {
	var names []string
	for _, node := range db.takers() {
		if !slices.ContainsFunc(db.instances, func(one instance) bool { return one.node.Name == node.Name }) {
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, names)))
}

// canSpread is true after a node was added to too few, or has replaced a dead one whose instance did not wait for it.
func (db *database) canSpread() bool {
	free, rules := db.freeNodes(), db.Spec.Affinity
	return len(db.crowding()) > 0 && free != "" && free != db.Annotations[passedOverAnnotation] && (rules.Enabled == nil || *rules.Enabled)
}

// spread moves one standby of a healthy database, by cloning it if its volumes cannot follow.
func (db *database) spread(ctx context.Context) error {
	old := db.crowding()[0]
	move := db.stop
	if old.tied {
		move = db.discard
	}
	if err := db.site.Retry(ctx, "instance "+old.name+" to be deleted", func(ctx context.Context) error { return move(ctx, old) }); err != nil {
		return err
	}
	return await(ctx, db.site, db.Namespace, db.Name, func(ctx context.Context, now *database) (int, error) {
		if pod := now.named(old.name).pod; pod != nil && pod.UID == old.pod.UID {
			return 1, fmt.Errorf("instance %s is still stopping", old.name)
		}
		if err := now.healthy(ctx); err != nil || len(now.crowding()) < len(db.crowding()) {
			return 0, err
		}
		return 0, clusters.Patch(ctx, db.site.API, db.Namespace, db.Name, &cluster{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{passedOverAnnotation: now.freeNodes()}},
		})
	})
}
