package longhorn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const (
	targetName = "default"
	// targetAnnotation marks a target as Slipway's. It is the URL as given, as Longhorn adds to the options of an NFS one.
	targetAnnotation = "slipway.io/target"
	// checkedAnnotation says which URL and Secret were last seen to work: the target's status alone may be about earlier ones.
	checkedAnnotation = "slipway.io/checked"
	// refusalPatience outlasts a complaint that is about the target's earlier settings.
	refusalPatience = 30 * time.Second
	// firstWithTargets is the first version that takes its backup target from the BackupTarget.
	firstWithTargets = "1.8.0"
)

// syncBackups adds the changes to plan. The verdict on them is a plan of its own, as it may fail.
func (c *cluster) syncBackups(ctx context.Context, plan *storage.Plan, spec *clusterfile.Backups) (verdict storage.Plan, err error) {
	live, secret, err := c.readTarget(ctx)
	if err != nil {
		return verdict, err
	}
	if spec == nil {
		if live.Annotations[targetAnnotation] != "" {
			plan.Act(func(ctx context.Context) error { return c.setTarget(ctx, "", "") }, "unset the backup target, which keeps the backups that it has")
		}
		return verdict, c.dropKeys(ctx, plan)
	}
	keys, err := c.credentials(ctx, spec)
	if err != nil {
		return verdict, err
	}
	if c.manager != nil && storage.Older(c.manager.version(), firstWithTargets) {
		keys.unusable = fmt.Errorf("it takes longhorn %s or later", firstWithTargets)
	}
	const check = "check that the backup target is available"
	if keys.unusable != nil {
		failure := fmt.Errorf("the backup target cannot be set: %w", keys.unusable)
		verdict.Warn("%v", failure)
		verdict.Act(func(context.Context) error { return failure }, check)
		return verdict, nil //nolint:nilerr // the action reports it, after the others
	}
	if keys.data != nil {
		c.storeKeys(plan, keys.data)
	}
	moves := live.Annotations[targetAnnotation] != spec.Target || place(live.Spec.URL) != place(spec.Target) || live.Spec.Secret != keys.name
	if moves {
		plan.Actions = append(plan.Actions, storage.Action{
			Detail:   "set the backup target to " + spec.Target,
			Manifest: func(context.Context) (string, error) { return backupTargets.Manifest(c.target(spec.Target, keys.name)) },
			Do:       func(ctx context.Context) error { return c.setTarget(ctx, spec.Target, keys.name) },
		})
	}
	if moves || keys.data != nil || !live.Status.Available || live.Annotations[checkedAnnotation] != configuration(live, secret) {
		verdict.Act(c.checkTarget, check)
	}
	if keys.name != ownSecret {
		err = c.dropKeys(ctx, plan)
	}
	return verdict, err
}

func place(url string) string {
	before, _, _ := strings.Cut(url, "?")
	return before
}

func configuration(target *backupTarget, secret *corev1.Secret) string {
	if secret == nil {
		return target.Spec.URL
	}
	return fmt.Sprint(target.Spec.URL, " ", secret.Name, " ", secret.ResourceVersion)
}

// readTarget gives an empty target if there is none, and the Secret that it names if that exists.
func (c *cluster) readTarget(ctx context.Context) (target *backupTarget, secret *corev1.Secret, err error) {
	if target, err = backupTargets.Get(ctx, c.API, c.namespace, targetName); target == nil {
		return &backupTarget{}, nil, err
	}
	if target.Spec.Secret != "" {
		secret, err = kube.Secrets.Get(ctx, c.API, c.namespace, target.Spec.Secret)
	}
	return target, secret, err
}

func (c *cluster) target(url, secret string) *backupTarget {
	target := &backupTarget{ObjectMeta: c.meta(targetName)}
	target.Annotations = map[string]string{targetAnnotation: url}
	target.Spec.URL, target.Spec.Secret = url, secret
	return target
}

func (c *cluster) setTarget(ctx context.Context, url, secret string) error {
	return c.patchTarget(ctx, c.target(url, secret))
}

// patchTarget waits for the manager to create the target.
func (c *cluster) patchTarget(ctx context.Context, patch *backupTarget) error {
	return c.Retry(ctx, "longhorn to accept the backup target", func(ctx context.Context) error {
		return backupTargets.Patch(ctx, c.API, c.namespace, targetName, patch)
	})
}

// checkTarget has Longhorn try the target now. The request is dated by the cluster's clock, not by ours.
func (c *cluster) checkTarget(ctx context.Context) error {
	before, secret, err := c.readTarget(ctx)
	if err != nil {
		return err
	}
	patch := &backupTarget{Spec: before.Spec}
	patch.Spec.SyncRequestedAt = metav1.NewTime(before.Status.LastSyncedAt.Add(time.Second))
	if before.Status.LastSyncedAt.IsZero() {
		patch.Spec.SyncRequestedAt = metav1.Now()
	}
	if err := c.patchTarget(ctx, patch); err != nil {
		return err
	}
	start := time.Now()
	err = c.Wait.For(ctx, "the backup target "+before.Spec.URL, func(ctx context.Context) error {
		now, _, err := c.readTarget(ctx)
		switch {
		case err != nil:
			return err
		case now.Status.Available && now.Status.LastSyncedAt.After(before.Status.LastSyncedAt.Time):
			return nil
		case now.Status.Available:
			return errors.New("longhorn has not tried it yet")
		}
		refusal := errors.New(unavailability(now, secret))
		if time.Since(start) > refusalPatience && strings.Contains(refusal.Error(), place(before.Spec.URL)) {
			return wait.GiveUp(refusal)
		}
		return refusal
	})
	if err != nil {
		return err
	}
	patch.Annotations, patch.Spec.SyncRequestedAt = map[string]string{checkedAnnotation: configuration(before, secret)}, metav1.Time{}
	return c.patchTarget(ctx, patch)
}

func unavailability(target *backupTarget, secret *corev1.Secret) string {
	return "it is unavailable: " + withoutKeys(cmp.Or(target.Status.Conditions.get("Unavailable").Message, "longhorn gives no reason"), secret)
}
