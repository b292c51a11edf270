package processor

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// planEvacuation takes storage that cannot be read for storage that would be lost.
func (p storagePlanner) planEvacuation(ctx context.Context) {
	site := *p.site
	// A live host whose etcd is down leaves before any other joins, so its data cannot count on those.
	if p.work.drainsBeforeJoining() {
		site.Nodes = site.Where(func(node storage.Node) bool { return !node.Joining })
	}
	var changes []Change
	for _, guard := range p.guards() {
		answer, err := guard.Evacuate(ctx, &site)
		if err != nil {
			p.work.unreadable = append(p.work.unreadable, guard.Name())
			answer = storage.Plan{Losses: []storage.Loss{{
				Problem: fmt.Sprintf("cannot tell what %s data the leaving hosts hold: %v", guard.Name(), err), Remedy: "mend that",
			}}}
		}
		for _, obstacle := range answer.Obstacles {
			p.work.plan.refuse(checker.Finding(obstacle))
		}
		p.weigh(answer.Losses)
		changes = append(changes, p.changes(ctx, ActionEvacuateStorage, guard.Name(), answer)...)
		site.Moved = append(site.Moved, answer.Claims...)
		p.work.budgetsMet = append(p.work.budgetsMet, answer.Budgets...)
	}
	plan := p.work.plan
	plan.Changes = slices.Insert(plan.Changes, slices.IndexFunc(plan.Changes, func(change Change) bool { return change.Action == ActionRemove }), changes...)
	for ip := range plan.removals {
		plan.removals[ip] += len(changes)
	}
}

func (w *work) drainsBeforeJoining() bool {
	firstJoin := slices.IndexFunc(w.stages, func(s stage) bool { return len(s.join) > 0 })
	return firstJoin > 0 && slices.ContainsFunc(departuresOf(w.stages[:firstJoin]), func(leaving departure) bool { return leaving.drain })
}
