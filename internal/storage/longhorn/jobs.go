package longhorn

import (
	"context"

	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func (c *cluster) syncJobs(ctx context.Context, plan *storage.Plan, spec clusterfile.Longhorn) error {
	var backups clusterfile.Schedule
	if spec.Backups != nil {
		backups = spec.Backups.Schedule
	}
	if err := c.syncJob(ctx, plan, "snapshot", spec.Snapshots); err != nil {
		return err
	}
	return c.syncJob(ctx, plan, "backup", backups)
}

// syncJob uses the group "default", which Longhorn gives every volume that has no job of its own.
func (c *cluster) syncJob(ctx context.Context, plan *storage.Plan, task string, schedule clusterfile.Schedule) error {
	job := recurringJob{ObjectMeta: c.meta("slipway-" + task + "s")}
	if schedule.Keep == 0 {
		found, err := recurringJobs.Get(ctx, c.API, c.namespace, job.Name)
		if found != nil && found.DeletionTimestamp == nil {
			plan.Act(func(ctx context.Context) error { return recurringJobs.Delete(ctx, c.API, c.namespace, job.Name) }, "stop the scheduled %ss", task)
		}
		return err
	}
	job.Spec.Name, job.Spec.Task, job.Spec.Cron, job.Spec.Retain = job.Name, task, schedule.Cron, schedule.Keep
	job.Spec.Groups, job.Spec.Concurrency = []string{"default"}, 2
	return storage.Ensure(ctx, c.Site, plan, recurringJobs, &job, "schedule %ss at %q, keeping %d", task, schedule.Cron, schedule.Keep)
}
