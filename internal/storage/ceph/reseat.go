package ceph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// Slipway removes monitors itself. Told a lower count, Rook removes any one, perhaps the only one
// that stays, and it never goes from two to one. Left to a drain, a monitor is down for ten minutes.

// mostMoves is more than replacing nine monitors takes.
const mostMoves = 20

var services = kube.Kind[corev1.Service]{APIVersion: "v1", Name: "Service", Plural: "services"}

// planMonitors brings the monitors to their goal, on nodes that stay.
func (r *rook) planMonitors(plan *storage.Plan, monitors []monitor) {
	goal, going := r.monitorGoal(monitors), where(monitors, r.going)
	var changes []string
	if len(going) > 0 {
		if !r.checkQuorum(plan, monitors, goal) {
			return
		}
		hosts := distinct(each(going, func(m monitor) string { return m.host }))
		changes = append(changes, "move Ceph's monitors off "+strings.Join(hosts, ", "))
	}
	switch {
	case goal < len(monitors):
		changes = append(changes, fmt.Sprintf("lower the monitors from %d to %d", len(monitors), goal))
	case goal > len(monitors):
		changes = append(changes, fmt.Sprintf("raise the monitors from %d to %d", len(monitors), goal))
	case len(going) == 0 && (r.settled(monitors, goal) != nil || (r.ours() && r.cluster.Spec.Mon.Count != goal)):
		changes = append(changes, "wait for the monitors' quorum")
	}
	if len(changes) > 0 {
		plan.Act(func(ctx context.Context) error { return r.reseat(ctx, goal) }, "%s", strings.Join(changes, ", and "))
	}
}

func (r *rook) checkQuorum(plan *storage.Plan, monitors []monitor, goal int) bool {
	stay, free := where(monitors, r.staying), r.vacancies(monitors)
	down := where(stay, monitor.down)
	switch {
	case len(down) > 0 && !quorate(stay):
		obstruct(plan, "ceph-quorum", "bring that monitor back first", "Ceph would lose its quorum, as monitor %s is down", monitorNames(down))
	case len(stay)+free == 0:
		obstruct(plan, "ceph-quorum", "add a node, or make one take pods", "no node that stays can run a Ceph monitor")
	case !r.ours() && len(stay)+free < goal:
		obstruct(plan, "ceph-quorum", "add a node, or lower its spec.mon.count", "%s wants %d monitors, and the nodes that stay can run %d", r, goal, len(stay)+free)
	case !r.ours() && len(monitors) == 1:
		obstruct(plan, "ceph-quorum", "raise its spec.mon.count to 3", "the only monitor of %s is on a leaving node", r)
	default:
		return true
	}
	return false
}

// surplus chooses the monitor to remove next: one that must go before one that may, and one that is down before one that votes.
func (r *rook) surplus(monitors []monitor, goal int) (monitor, bool) {
	candidates := where(monitors, r.going)
	if len(candidates) == 0 && len(monitors) > goal {
		candidates = where(monitors, func(m monitor) bool { return m.host != "" })
		slices.Reverse(candidates)
	}
	if len(candidates) == 0 {
		return monitor{}, false
	}
	return slices.Concat(
		where(candidates, func(m monitor) bool { return !m.inQuorum }),
		where(candidates, func(m monitor) bool { return !r.node(m.host).Usable() }),
		candidates)[0], true
}

// reseat changes one monitor at a time, and waits for the quorum after each.
func (r *rook) reseat(ctx context.Context, goal int) error {
	monitors, err := r.awaitMonitors(ctx, anyQuorum)
	for moves := 0; err == nil && moves < mostMoves; moves++ {
		count := goal
		leaver, found := r.surplus(monitors, goal)
		switch {
		case !found:
			err = r.setMonitorCount(ctx, count)
		case leaver.member && len(where(monitors, func(m monitor) bool { return m.member })) == 1:
			count = 2 // the only one needs its successor first
			err = r.setMonitorCount(ctx, count)
		default:
			err = r.whilePaused(ctx, func(ctx context.Context) (err error) {
				count, err = r.removeMonitor(ctx, leaver.name, goal)
				return err
			})
		}
		if err != nil {
			return err
		}
		if monitors, err = r.awaitMonitors(ctx, func(now []monitor) error { return r.settled(now, count) }); err == nil && !found {
			return r.saveIdentity(ctx)
		}
	}
	if err == nil {
		err = errors.New("new monitors keep starting on leaving nodes")
	}
	return err
}

func (r *rook) setMonitorCount(ctx context.Context, count int) error {
	if !r.ours() {
		return nil
	}
	return r.edit(ctx, func(_, patch *cephCluster) error {
		patch.Spec.Mon.Count = count
		return nil
	})
}

// removeMonitor returns how many monitors there will be once Rook has started a successor, if one is due.
func (r *rook) removeMonitor(ctx context.Context, name string, goal int) (count int, err error) {
	monitors, err := r.awaitMonitors(ctx, anyQuorum)
	if err != nil {
		return 0, err
	}
	rest := where(monitors, func(m monitor) bool { return m.name != name })
	if !quorate(rest) {
		return 0, fmt.Errorf("without monitor %s, Ceph would lose its quorum", name)
	}
	if count = len(rest); !r.ours() {
		count = max(count, goal)
	} else if count < goal {
		count++
	}
	if err := r.tell(ctx, "mon", "remove", name); err != nil {
		return 0, err
	}
	if err := kube.Deployments.Delete(ctx, r.site.API, r.namespace, "rook-ceph-mon-"+name); err != nil {
		return 0, err
	}
	if err := services.Delete(ctx, r.site.API, r.namespace, "rook-ceph-mon-"+name); err != nil {
		return 0, err
	}
	if err := r.unlistMonitor(ctx, name); err != nil {
		return 0, err
	}
	return count, r.setMonitorCount(ctx, count)
}

func (r *rook) unlistMonitor(ctx context.Context, name string) error {
	endpoints, err := kube.ConfigMaps.Get(ctx, r.site.API, r.namespace, endpointsName)
	if endpoints == nil {
		return err
	}
	var mapping struct {
		Node map[string]json.RawMessage `json:"node"`
	}
	if err := json.Unmarshal([]byte(endpoints.Data["mapping"]), &mapping); err != nil {
		return fmt.Errorf("the ConfigMap %s: %w", endpointsName, err)
	}
	delete(mapping.Node, name)
	text, err := json.Marshal(mapping)
	if err != nil {
		return err
	}
	listed := where(strings.Split(endpoints.Data["data"], ","), func(endpoint string) bool { return !strings.HasPrefix(endpoint, name+"=") })
	patch := corev1.ConfigMap{Data: map[string]string{"data": strings.Join(listed, ","), "mapping": string(text)}}
	patch.ResourceVersion = endpoints.ResourceVersion
	return kube.ConfigMaps.Patch(ctx, r.site.API, r.namespace, endpointsName, &patch)
}
