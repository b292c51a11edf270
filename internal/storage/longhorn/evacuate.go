package longhorn

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// evacuation sorts the volumes that have a replica on a leaving node.
type evacuation struct {
	*cluster
	free room
	// most is the highest replica count that the staying nodes can serve.
	most    int
	lowered []holding
	goals   []goal
	// doomed would have no copy left, and crowded too few.
	doomed, crowded []holding
	// unplaced counts the replicas that find no room.
	unplaced int
	claims   []string
}

func (p provider) Evacuate(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	if len(site.Leaving()) == 0 {
		return plan, nil
	}
	c, err := readCluster(ctx, site)
	if err != nil {
		return plan, err
	}
	if c.manager == nil {
		return guardUnmanaged(ctx, site)
	}
	// A step waits for the nodes that Longhorn has not reported on, if their room would make a difference.
	if !site.Planned && newEvacuation(c, false).unplaced > newEvacuation(c, true).unplaced {
		names := c.room().assumed()
		if c, err = c.awaitArrivals(ctx); err != nil {
			plan.Obstacles = append(plan.Obstacles, storage.Obstacle{
				Check: "storage-room", Problem: fmt.Sprintf("cannot tell whether there is room for replicas on %s: %v", listed(names), err),
				Remedy: "get Longhorn working there, or cordon the node to do without it",
			})
			return plan, context.Cause(ctx)
		}
	}
	e := newEvacuation(c, site.Planned)
	plan.Claims = e.claims
	for _, leaving := range c.Leaving() {
		c.requestEviction(&plan, leaving)
		plan.Losses = append(plan.Losses, e.losses(leaving)...)
	}
	c.recount(&plan, "lower", e.lowered, e.most)
	if p.spec == nil && len(e.lowered) > 0 && c.anyReturns() {
		plan.Warn("no Storage document describes longhorn, so raise the replica count of %s yourself afterwards", describe(e.lowered))
	}
	if unneeded := c.unneeded(); len(unneeded) > 0 {
		plan.Act(func(ctx context.Context) error { return c.discard(ctx, (*cluster).unneeded) }, "delete %s of no use on the leaving nodes", counted(len(unneeded), "replica"))
	}
	images := len(plan.Losses) == 0 && len(c.room()) > 0 && len(c.backingImagesLeft()) > 0
	if len(e.goals) > 0 || images {
		what := "backing images"
		if len(e.goals) > 0 {
			what = summarise(holdingsOf(e.goals))
		}
		plan.Act(func(ctx context.Context) error { return c.await(ctx, "longhorn to evict replicas", e.goals, images) }, "move %s off the leaving nodes", what)
	}
	err = e.releaseBudgets(ctx, &plan)
	return plan, err
}

func newEvacuation(c *cluster, assumeRoom bool) *evacuation {
	// A host that changes its role joins only after it has left.
	absent := func(node storage.Node) bool { return node.Joining && c.empties(node.Name) }
	e := &evacuation{
		cluster: c,
		free:    slices.DeleteFunc(c.room(), func(one vacancy) bool { return absent(one.Node) || (one.assumed && !assumeRoom) }),
		most:    max(1, len(slices.DeleteFunc(c.eligible(), absent))),
	}
	for _, held := range c.holdings {
		if held.touches(c.leaves) && !slices.Contains(c.Moved, held.claim()) {
			e.consider(held)
		}
	}
	return e
}

func (e *evacuation) consider(held holding) {
	if held.claim() != "" {
		e.claims = append(e.claims, held.claim())
	}
	count := min(held.Spec.NumberOfReplicas, e.most)
	if count < held.Spec.NumberOfReplicas && held.touches(e.empties) {
		e.lowered = append(e.lowered, held)
	}
	if held.copies(e.empties) == 0 {
		// There is nothing to copy.
		if e.dependsOnLeaving(held) {
			e.doomed = append(e.doomed, held)
		}
		return
	}
	copies := held.copies(e.serves)
	copies = min(count, copies+e.free.take(held, count-copies))
	e.unplaced += count - copies
	if wanted := (goal{holding: held, copies: copies, vacates: copies == count}); e.left(wanted, held) > 0 {
		e.goals = append(e.goals, wanted)
	}
	if copies == 0 {
		e.doomed = append(e.doomed, held)
	} else if copies < count {
		e.crowded = append(e.crowded, held)
	}
}

// dependsOnLeaving is a volume with data on a leaving node, and no copy that can be read on the others.
// All that is left of a faulted volume may be in any of its replicas.
func (c *cluster) dependsOnLeaving(held holding) bool {
	written := slices.ContainsFunc(held.replicas, func(one replica) bool { return one.written() && c.leaves(one.Spec.NodeID) })
	return written && held.copies(func(node string) bool { return c.serves(node) && c.readable(node) }) == 0
}

// awaitingNodes are the volumes that have a copy on a node that is down.
func (c *cluster) awaitingNodes(holdings []holding) []holding {
	return slices.DeleteFunc(slices.Clone(holdings), func(held holding) bool { return held.copies(c.down) == 0 })
}

// unneeded are the replicas that an eviction would never delete: those on a dead node, and those that are not whole.
func (c *cluster) unneeded() (found []replica) {
	for _, held := range c.holdings {
		if !slices.Contains(c.Moved, held.claim()) {
			found = append(found, c.spare(held, func(one replica) bool {
				return c.leaves(one.Spec.NodeID) && (c.lost(one.Spec.NodeID) || (!one.healthy() && one.Spec.Active))
			})...)
		}
	}
	return found
}

func on(node string, holdings []holding) []holding {
	return slices.DeleteFunc(slices.Clone(holdings), func(held holding) bool { return !held.touches(named(node)) })
}

func (e *evacuation) losses(leaving storage.Node) (losses []storage.Loss) {
	add := func(holdings []holding, problem, remedy string) {
		if len(holdings) > 0 {
			losses = append(losses, storage.Loss{Host: leaving.IP, Problem: fmt.Sprintf(problem, leaving.Name, describe(holdings)), Remedy: remedy})
		}
	}
	doomed := on(leaving.Name, e.doomed)
	add(e.awaitingNodes(doomed), "%s holds a replica of Longhorn volume %s, whose other copies are on nodes that are down", "bring those nodes back first")
	doomed = slices.DeleteFunc(doomed, func(held holding) bool { return held.copies(e.down) > 0 })
	if e.lost(leaving.Name) {
		add(doomed, "%s is down, and holds the last copy of Longhorn volume %s", "bring the host back, or restore from a backup")
		return losses
	}
	var pinned, faulted, homeless []holding
	for _, held := range doomed {
		switch {
		case held.copies(e.empties) == 0:
			faulted = append(faulted, held)
		case held.pinned():
			pinned = append(pinned, held)
		default:
			homeless = append(homeless, held)
		}
	}
	const makeRoom = "add a node, bring back or uncordon one, or free some space"
	add(pinned, "%s holds the only copy of Longhorn volume %s, which is strict-local and cannot move", "copy the data to a volume on another node, and delete this one")
	add(faulted, "%s holds what is left of the faulted Longhorn volume %s", "salvage the volume in Longhorn, or delete it")
	if leaving.Returns {
		add(homeless, "%s leaves the cluster to change its role, and no other node can take Longhorn volume %s meanwhile: its disk stays, but Longhorn may not take the replicas up again",
			"keep the host's role, or first add a node with room")
	} else {
		add(homeless, "%s holds the last usable copy of Longhorn volume %s, and no other node can take it", makeRoom)
	}
	add(on(leaving.Name, e.crowded), "without %s, the nodes lack room for all replicas of Longhorn volume %s", makeRoom)
	return losses
}

// releaseBudgets answers for the budgets of the leaving nodes' instance managers. Longhorn deletes one when the node's volumes
// are detached, but never while it holds a last copy. On a cordoned node, it does not put back one that we delete.
func (e *evacuation) releaseBudgets(ctx context.Context, plan *storage.Plan) error {
	budgets, err := kube.Budgets.List(ctx, e.API, e.namespace, "")
	for _, budget := range budgets {
		if budget.Spec.Selector == nil {
			continue
		}
		node := budget.Spec.Selector.MatchLabels["longhorn.io/node"]
		if !e.leaves(node) {
			continue
		}
		plan.Budgets = append(plan.Budgets, budget.Namespace+"/"+budget.Name)
		if len(on(node, e.doomed)) > 0 {
			plan.Actions = append(plan.Actions, storage.Action{
				Detail: "delete the disruption budget that guards the last copies on " + node, Host: e.member(node).IP,
				Do: func(ctx context.Context) error { return kube.Budgets.Delete(ctx, e.API, budget.Namespace, budget.Name) },
			})
		}
	}
	return err
}
