package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/wait"
)

// neverStarted asks the claims too, as a Cluster that was restored from a backup has data and no status.
func (db *database) neverStarted() bool {
	return db.Status.CurrentPrimary == "" && db.count(func(one instance) bool {
		return one.pod != nil || slices.ContainsFunc(one.claims, func(claim corev1.PersistentVolumeClaim) bool {
			return claim.Annotations[claimStatusAnnotation] != "initializing"
		})
	}) == 0
}

// needsFreshStart is a database that never started, and cannot on the volumes that it was given.
// Once it has had a claim, the operator makes no other first instance. Older versions tell that by their counter.
func (db *database) needsFreshStart() bool {
	begun := meta.IsStatusConditionTrue(db.Status.Conditions, "Initialized") || db.Status.LatestGeneratedNode > 0
	misplaced := db.count(func(one instance) bool { return one.stranded || one.gone || one.discarded() })
	return db.neverStarted() && (misplaced > 0 || len(db.instances) == 0 && begun)
}

func (db *database) startAfresh(ctx context.Context) error {
	return await(ctx, db.site, db.Namespace, db.Name, func(ctx context.Context, now *database) (int, error) {
		if !now.needsFreshStart() {
			if now.count(isStranded) > 0 {
				return 0, wait.GiveUp(errors.New("it has started meanwhile: run this again"))
			}
			return 0, nil
		}
		return len(now.instances), cmp.Or(now.clearFalseStart(ctx), now.unfinished(ctx))
	})
}

// clearFalseStart deletes the first instance, and has the operator forget it once that has seen it go.
func (db *database) clearFalseStart(ctx context.Context) error {
	for _, one := range db.instances {
		for _, claim := range one.claims {
			if err := kube.Claims.DeleteExactly(ctx, db.site.API, &claim, false); err != nil {
				return err
			}
		}
	}
	selector := db.selector() + "," + instanceLabel
	if err := db.deleteJobs(ctx, selector); err != nil {
		return err
	}
	// The Job's pod holds the claim, and on a dead node would do so for good.
	pods, err := kube.Pods.List(ctx, db.site.API, db.Namespace, selector)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		node, _ := db.site.Node(pod.Spec.NodeName)
		if err := kube.Pods.DeleteExactly(ctx, db.site.API, &pod, node.Dead); err != nil {
			return err
		}
	}
	if len(db.instances)+db.Status.Instances > 0 {
		return nil
	}
	return clusters.PatchJSON(ctx, db.site.API, db.Namespace, db.Name, fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q},
		"status": {"conditions": null, "latestGeneratedNode": null, "targetPrimary": null, "phase": null, "phaseReason": null}}`, db.ResourceVersion), "status")
}
