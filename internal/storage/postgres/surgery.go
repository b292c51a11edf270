package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

var jobs = kube.Kind[batchv1.Job]{APIVersion: "batch/v1", Name: "Job", Plural: "jobs"}

const (
	// caughtUpQuery lists the standbys that are within one WAL segment of the primary, nearest first.
	caughtUpQuery = `select application_name from pg_stat_replication where state = 'streaming' and sent_lsn - replay_lsn < 16777216 order by replay_lsn desc`
	// uncopiedQuery gives the bytes that clones still lack, or nothing.
	uncopiedQuery = `select sum(backup_total - backup_streamed) from pg_stat_progress_basebackup`

	progressInterval = 5 * time.Second
	// stage outweighs any number of bytes, when both are added up as the work that is left.
	stage = 1 << 50
)

// ask runs a query on the primary, and returns the words of its answer.
func (db *database) ask(ctx context.Context, query string) ([]string, error) {
	if err := db.led(); err != nil {
		return nil, err
	}
	answer, err := db.site.Exec(ctx, db.Namespace, db.Status.CurrentPrimary, "psql", "--no-psqlrc", "--no-align", "--tuples-only", "--command", query)
	return strings.Fields(string(answer)), err
}

// switchOver asks for the nearest fit standby to become the primary. The old one sends it all its WAL before it stops.
func (db *database) switchOver(ctx context.Context, fit func(instance) bool) error {
	caughtUp, err := db.ask(ctx, caughtUpQuery)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(caughtUp, func(name string) bool { return db.named(name).ready() && fit(db.named(name)) })
	if i < 0 {
		return fmt.Errorf("no standby on a node that stays has caught up: %w", db.unfinished(ctx))
	}
	// With the version that was read, the write fails if the operator has begun a switchover of its own.
	return clusters.Patch(ctx, db.site.API, db.Namespace, db.Name, &cluster{
		ObjectMeta: metav1.ObjectMeta{ResourceVersion: db.ResourceVersion},
		Status: clusterStatus{
			Phase: phaseSwitchover, PhaseReason: "Switching over to " + caughtUp[i],
			TargetPrimary: caughtUp[i], TargetPrimaryTimestamp: time.Now().UTC().Format(metav1.RFC3339Micro),
		},
	}, "status")
}

// discard deletes a standby with its data, after which the operator clones another.
// The claims go first, or the operator would give them a new pod.
func (db *database) discard(ctx context.Context, standby instance) error {
	if _, err := db.ask(ctx, "select 1"); err != nil {
		return err
	}
	for _, claim := range standby.claims {
		if err := db.stillSpare(ctx, standby); err != nil {
			return err
		}
		if err := kube.Claims.DeleteExactly(ctx, db.site.API, &claim, false); err != nil {
			return err
		}
	}
	if err := db.deleteJobs(ctx, db.selector()+","+instanceLabel+"="+standby.name); err != nil {
		return err
	}
	if err := db.stillSpare(ctx, standby); err != nil {
		return err
	}
	return db.stop(ctx, standby)
}

func (db *database) deleteJobs(ctx context.Context, selector string) error {
	found, err := jobs.List(ctx, db.site.API, db.Namespace, selector)
	for _, job := range found {
		if err := jobs.DeleteExactly(ctx, db.site.API, &job, false); err != nil {
			return err
		}
	}
	return err
}

// stillSpare reads the database again, as the operator may fail over at any moment.
func (db *database) stillSpare(ctx context.Context, standby instance) error {
	now, err := reread(ctx, db.site, db.Namespace, db.Name)
	if err != nil {
		return err
	}
	if now.Status.CurrentPrimary != db.Status.CurrentPrimary || now.Status.CurrentPrimary == standby.name {
		return fmt.Errorf("%s has become the primary", now.Status.CurrentPrimary)
	}
	return now.led()
}

// stop deletes an instance's pod, which the operator makes anew if it still has its claims.
func (db *database) stop(ctx context.Context, one instance) error {
	if one.pod == nil {
		return nil
	}
	return kube.Pods.DeleteExactly(ctx, db.site.API, one.pod, one.node.Dead)
}

// await reads a database again and again, until advance returns no error. Advance also gives the number of stages that
// are left. The wait lasts for as long as that number falls, or a clone's copy grows.
func await(ctx context.Context, site *storage.Site, namespace, name string, advance func(context.Context, *database) (int, error)) error {
	asked := time.Now()
	return site.AwaitMove(ctx, title(namespace, name), func(ctx context.Context) (int64, error) {
		db, err := reread(ctx, site, namespace, name)
		if err != nil {
			return -1, err
		}
		stages, err := advance(ctx, db)
		left := int64(stages+1) * stage
		if err != nil && time.Since(asked) > progressInterval && db.count(instance.hasData) < len(db.instances) {
			asked = time.Now()
			answer, _ := db.ask(ctx, uncopiedQuery)
			if uncopied, unknown := strconv.ParseInt(strings.Join(answer, ""), 10, 64); unknown == nil {
				left += uncopied - stage
			}
		}
		return left, err
	})
}
