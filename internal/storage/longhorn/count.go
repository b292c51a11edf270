package longhorn

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/storage"
)

const (
	mostReplicas   = 3
	countSetting   = "default-replica-count"
	countParameter = "numberOfReplicas"
)

func replicasFor(nodes int) int { return min(max(nodes, 1), mostReplicas) }

func countWarnings(nodes int) []string {
	switch nodes {
	case 0:
		return []string{"longhorn has no node that can take a replica, so no new volume can be made"}
	case 1:
		return []string{"longhorn has 1 usable node, so it is not highly available: a new volume has one copy, and is lost with that node"}
	case 2:
		return []string{"longhorn has 2 usable nodes, so there is no spare copy: if one fails, volumes have a single copy until it is replaced"}
	}
	return nil
}

// followNodes is all that depends on the number of nodes.
func (p provider) followNodes(ctx context.Context, c *cluster) (plan storage.Plan, err error) {
	free := c.room()
	count := replicasFor(len(free))
	plan.Warnings = countWarnings(len(free))
	if parseCount(c.setting(countSetting)) != count {
		wanted := &setting{ObjectMeta: c.meta(countSetting), Value: strconv.Itoa(count)}
		plan.Actions = append(plan.Actions, storage.Action{
			Detail:   "set longhorn's default replica count to " + wanted.Value,
			Manifest: func(context.Context) (string, error) { return settings.Manifest(wanted) },
			Do: func(ctx context.Context) error {
				return c.Retry(ctx, "longhorn to accept the setting", func(ctx context.Context) error {
					return settings.Patch(ctx, c.API, c.namespace, countSetting, wanted)
				})
			},
		})
	}
	if err := storage.EnsureClasses(ctx, c.Site, &plan, p.spec.DefaultClass, class(Class, count), class(sharedClass, count)); err != nil {
		return plan, err
	}
	c.lowerVolumes(&plan)
	c.restoreVolumes(&plan)
	c.raiseVolumes(&plan, free, count)
	return plan, nil
}

func (c *cluster) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: c.namespace}
}

// parseCount reads a bare number, which every version accepts, and the one for each data engine that 1.10 and later store.
func parseCount(value string) int {
	var perEngine struct{ V1 string }
	if json.Unmarshal([]byte(value), &perEngine) == nil {
		value = perEngine.V1
	}
	count, _ := strconv.Atoi(value)
	return count
}

func class(name string, count int) storagev1.StorageClass {
	return storagev1.StorageClass{
		ObjectMeta:           metav1.ObjectMeta{Name: name},
		Provisioner:          driver,
		Parameters:           map[string]string{countParameter: strconv.Itoa(count), "staleReplicaTimeout": "30", "fsType": "ext4", "dataLocality": "disabled"},
		ReclaimPolicy:        ptr.To(corev1.PersistentVolumeReclaimRetain),
		VolumeBindingMode:    ptr.To(storagev1.VolumeBindingImmediate),
		AllowVolumeExpansion: ptr.To(true),
	}
}

// lowerVolumes counts nodes that are down or cordoned too. While nodes are leaving, it is for Evacuate to do.
func (c *cluster) lowerVolumes(plan *storage.Plan) {
	if limit := len(c.eligible()); limit > 0 && len(c.Leaving()) == 0 {
		c.recount(plan, "lower", slices.DeleteFunc(slices.Clone(c.holdings), func(held holding) bool {
			return !held.follows() || held.Spec.NumberOfReplicas <= limit
		}), limit)
	}
}

// raiseVolumes also waits for the replicas that an earlier run asked for, or that replace those of a dead node.
func (c *cluster) raiseVolumes(plan *storage.Plan, free room, count int) {
	var raised, crowded []holding
	var goals []goal
	for _, held := range c.holdings {
		copies := held.copies(c.serves)
		if !held.follows() || held.Status.Robustness == "faulted" || held.touches(c.leaves) && held.Spec.NumberOfReplicas >= count {
			continue
		}
		fits := copies+free.take(held, count-copies) >= count
		if low := held.Spec.NumberOfReplicas < count; low && !fits {
			crowded = append(crowded, held)
		} else if low {
			raised = append(raised, held)
		}
		// Longhorn gives a node that is down ten minutes to come back, and builds nothing for a detached volume.
		waitsForNode := held.touches(func(node string) bool { return c.member(node) != nil && !c.serves(node) })
		if fits && copies < count && held.attached() && !waitsForNode {
			goals = append(goals, goal{holding: held, copies: count, whileAttached: true})
		}
	}
	if len(crowded) > 0 {
		plan.Warn("the nodes have no room for %s of %s, which keep fewer", counted(count, "replica"), describe(crowded))
	}
	c.recount(plan, "raise", raised, count)
	if len(goals) > 0 {
		plan.Act(func(ctx context.Context) error { return c.await(ctx, "longhorn to build replicas", goals, false) },
			"wait for %s to have %s", summarise(holdingsOf(goals)), counted(count, "healthy replica"))
	}
}
