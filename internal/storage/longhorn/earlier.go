package longhorn

import (
	"context"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/storage"
)

// These are on a volume that does not follow the nodes, and was lowered for a node that returns.
const (
	earlierAnnotation = "slipway.io/earlier-replicas"
	// interimAnnotation is the count that Slipway left. Any other is the user's, and voids the earlier one.
	interimAnnotation = "slipway.io/interim-replicas"
)

// earlier is the count to go back to, or 0.
func (h holding) earlier() int {
	if h.Annotations[interimAnnotation] != strconv.Itoa(h.Spec.NumberOfReplicas) {
		return 0
	}
	count, _ := strconv.Atoi(h.Annotations[earlierAnnotation])
	return count
}

func (c *cluster) anyReturns() bool {
	return slices.ContainsFunc(c.Nodes, func(node storage.Node) bool { return node.Returns })
}

// earlierNote is the change to those annotations that goes with a new count.
func (c *cluster) earlierNote(held holding, count int) map[string]*string {
	earlier := held.earlier()
	if earlier == 0 && c.anyReturns() && !held.follows() {
		earlier = held.Spec.NumberOfReplicas
	}
	if earlier <= count {
		return map[string]*string{earlierAnnotation: nil, interimAnnotation: nil}
	}
	return map[string]*string{earlierAnnotation: ptr.To(strconv.Itoa(earlier)), interimAnnotation: ptr.To(strconv.Itoa(count))}
}

// restoreVolumes goes as far as there are nodes. While some are leaving, Evacuate would only undo it.
func (c *cluster) restoreVolumes(plan *storage.Plan) {
	if len(c.Leaving()) > 0 {
		return
	}
	limit := len(c.eligible())
	for _, held := range c.holdings {
		if count := min(held.earlier(), limit); count > held.Spec.NumberOfReplicas {
			plan.Act(func(ctx context.Context) error { return c.setCount(ctx, held, count) }, "raise volume %s back to %s", held, counted(count, "replica"))
		}
	}
}
