package longhorn

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// countAnnotation is the replica count that Slipway last gave a volume.
const countAnnotation = "slipway.io/replicas"

// holding is a volume with its replicas, and with its PersistentVolume if it has one.
type holding struct {
	volume
	replicas   []replica
	persistent *corev1.PersistentVolume
}

func join(allVolumes []volume, allReplicas []replica, persistent []corev1.PersistentVolume) (holdings []holding) {
	replicasOf, persistentOf := map[string][]replica{}, map[string]*corev1.PersistentVolume{}
	for _, one := range allReplicas {
		if one.Spec.NodeID != "" {
			replicasOf[one.Spec.VolumeName] = append(replicasOf[one.Spec.VolumeName], one)
		}
	}
	for i, one := range persistent {
		if csi := one.Spec.CSI; csi != nil && csi.Driver == driver {
			persistentOf[csi.VolumeHandle] = &persistent[i]
		}
	}
	for _, one := range allVolumes {
		if one.DeletionTimestamp == nil {
			holdings = append(holdings, holding{one, replicasOf[one.Name], persistentOf[one.Name]})
		}
	}
	return holdings
}

func (h holding) String() string {
	if h.persistent == nil {
		return h.Name
	}
	return storage.Describe(h.persistent)
}

func (h holding) claim() string {
	if h.persistent == nil {
		return ""
	}
	return storage.ClaimOf(h.persistent)
}

func (h holding) attached() bool { return h.Status.State == "attached" }

// pinned is a volume whose only replica must be on the node that mounts it.
func (h holding) pinned() bool { return h.Spec.DataLocality == "strict-local" }

// blank is a volume that has never been attached.
func (h holding) blank() bool {
	return h.Status.State == "detached" && !slices.ContainsFunc(h.replicas, replica.written)
}

// copies counts the healthy replicas on the nodes for which a condition holds.
func (h holding) copies(on func(node string) bool) (count int) {
	for _, one := range h.replicas {
		if one.healthy() && on(one.Spec.NodeID) {
			count++
		}
	}
	return count
}

// touches reports whether a replica in any state is on such a node.
func (h holding) touches(on func(node string) bool) bool {
	return slices.ContainsFunc(h.replicas, func(one replica) bool { return on(one.Spec.NodeID) })
}

func named(name string) func(string) bool { return func(other string) bool { return other == name } }

// follows is a volume of our classes that still has the count that its class, or Slipway since, gave it.
func (h holding) follows() bool {
	if h.persistent == nil || h.pinned() || h.earlier() > 0 || !slices.Contains([]string{Class, sharedClass}, h.persistent.Spec.StorageClassName) {
		return false
	}
	return cmp.Or(h.Annotations[countAnnotation], h.persistent.Spec.CSI.VolumeAttributes[countParameter]) == strconv.Itoa(h.Spec.NumberOfReplicas)
}

// countChange is a merge patch, in which a nil annotation deletes.
type countChange struct {
	Metadata struct {
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		NumberOfReplicas int `json:"numberOfReplicas"`
	} `json:"spec"`
}

func (c *cluster) setCount(ctx context.Context, held holding, count int) error {
	var patch countChange
	patch.Spec.NumberOfReplicas, patch.Metadata.Annotations = count, c.earlierNote(held, count)
	if held.follows() {
		patch.Metadata.Annotations[countAnnotation] = ptr.To(strconv.Itoa(count))
	}
	return c.Retry(ctx, "longhorn to accept the replica count of "+held.String(), func(ctx context.Context) error {
		return unlessGone(kube.Kind[countChange](volumes).Patch(ctx, c.API, c.namespace, held.Name, &patch))
	})
}

// recount adds an action that gives volumes a replica count, if there are any.
func (c *cluster) recount(plan *storage.Plan, verb string, holdings []holding, count int) {
	if len(holdings) == 0 {
		return
	}
	plan.Act(func(ctx context.Context) error {
		for _, held := range holdings {
			if err := c.setCount(ctx, held, count); err != nil {
				return err
			}
		}
		return nil
	}, "%s %s to %s", verb, summarise(holdings), counted(count, "replica"))
}

// spare returns a volume's replicas on such nodes that no data depends on: it has a healthy one that can be read, or no data.
func (c *cluster) spare(held holding, on func(replica) bool) []replica {
	if !held.blank() && held.copies(c.readable) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(held.replicas), func(one replica) bool { return !on(one) || one.DeletionTimestamp != nil })
}

func describe(holdings []holding) string {
	names := make([]string, len(holdings))
	for i, held := range holdings {
		names[i] = held.String()
	}
	slices.Sort(names)
	return listed(names)
}

// summarise is for the one line of an action.
func summarise(holdings []holding) string {
	if len(holdings) == 1 {
		return "volume " + holdings[0].String()
	}
	return counted(len(holdings), "volume")
}
