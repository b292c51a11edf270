package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/storage"
)

func (db *database) reclone(old instance, awaitClone bool) storage.Action {
	detail := "clone instance %s of %s anew on another node"
	if !awaitClone {
		detail = "discard instance %s of %s, which is cloned anew once a node can take it"
	}
	return storage.Action{
		Detail: fmt.Sprintf(detail, old.name, db), Host: old.node.IP,
		Do: db.moveUntil(awaitClone, func(now *database) bool {
			return !now.named(old.name).stranded && (!awaitClone || now.replenished())
		}),
	}
}

func (db *database) replacePrimary() storage.Action {
	detail := "switch the primary of %s over to a standby on another node"
	if db.primary().node.Dead {
		detail = "wait for %s to fail over"
	}
	return storage.Action{
		Detail: fmt.Sprintf(detail, db), Host: db.primary().node.IP,
		Do: db.moveUntil(db.hasRoom(), func(now *database) bool { return now.led() == nil && now.primary().stays() }),
	}
}

// replenished reports whether every instance that was discarded has its ready clone.
func (db *database) replenished() bool {
	return db.count(func(one instance) bool { return one.ready() || one.stranded && one.hasData() }) >= db.Spec.Instances
}

// moveUntil takes one step after another. Each follows from the database as it is then, and not from the plan:
// the cordon makes the operator switch over by itself, sometimes, and it may fail over at any time.
func (db *database) moveUntil(clones bool, reached func(*database) bool) func(context.Context) error {
	return func(ctx context.Context) error {
		return await(ctx, db.site, db.Namespace, db.Name, func(ctx context.Context, now *database) (int, error) {
			if reached(now) {
				return 0, nil
			}
			staying := now.count(func(one instance) bool { return one.stays() && one.ready() })
			return max(0, now.Spec.Instances-staying) + now.count(isStranded), cmp.Or(now.step(ctx, clones), now.unfinished(ctx))
		})
	}
}

// step does the next thing that is safe, if there is one.
func (db *database) step(ctx context.Context, clones bool) error {
	if err := db.led(); err != nil {
		return err
	}
	primary := db.primary()
	standbys := db.where(func(one instance) bool { return (one.stranded || one.gone) && one.name != primary.name })
	// One that is not ready keeps the operator from cloning any, so it does not wait for its turn.
	for _, standby := range standbys {
		if !standby.ready() {
			return db.discard(ctx, standby)
		}
	}
	switch staying := db.count(func(one instance) bool { return one.stays() && one.name != primary.name }); {
	case clones && db.count(instance.hasData) < db.Spec.Instances, clones && len(standbys) > 0 && !db.replenished():
		return nil
	case len(standbys) > 0:
		return db.discard(ctx, standbys[0])
	case primary.stays():
		return nil
	case staying > 0:
		return db.switchOver(ctx, instance.stays)
	}
	for _, standby := range db.instances {
		if !standby.tied && standby.name != primary.name {
			return db.stop(ctx, standby)
		}
	}
	// The other copies are on nodes that will return. One of them leads until the primary's clone can.
	return db.switchOver(ctx, func(instance) bool { return primary.stranded })
}

// needsRelaxing reports whether an instance has to move to a node that already has one.
func (db *database) needsRelaxing() bool {
	moving := db.count(func(one instance) bool { return !one.stays() && !one.node.Dead && (one.stranded || !one.tied) })
	returning := db.count(func(one instance) bool { return one.tied && one.node.Returns && !one.stranded })
	takers := len(db.takers())
	return moving > 0 && takers > 0 && takers < db.Spec.Instances-returning && (db.strict() || db.count(instance.repels) > 0)
}

// relaxToEvacuate has the operator restart every pod if one that stays has the strict rule, which keeps the others off
// its node. Those on the leaving nodes have nowhere else to start before then, so the cordon is lifted meanwhile.
func (db *database) relaxToEvacuate(ctx context.Context) (err error) {
	site := db.site
	relax := func(ctx context.Context) error {
		return clusters.Patch(ctx, site.API, db.Namespace, db.Name, &cluster{Spec: clusterSpec{Affinity: affinity{Type: preferred}}})
	}
	if db.count(func(one instance) bool { return one.stays() && one.repels() }) == 0 {
		return site.Retry(ctx, db.String()+" to be accepted", relax)
	}
	for _, node := range site.Where(func(node storage.Node) bool { return node.Leaving && !node.Dead }) {
		defer func() { err = errors.Join(err, site.API.Cordon(context.WithoutCancel(ctx), node.Name)) }()
		if err := site.API.Uncordon(ctx, node.Name); err != nil {
			return err
		}
	}
	return await(ctx, site, db.Namespace, db.Name, func(ctx context.Context, now *database) (int, error) {
		if now.strict() {
			return len(now.instances) + 1, cmp.Or(relax(ctx), now.unfinished(ctx))
		}
		return now.count(instance.repels), now.healthy(ctx)
	})
}
