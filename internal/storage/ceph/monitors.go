package ceph

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

type monitor struct {
	// host is empty for one that is tied to no node.
	name, host string
	// A member is in Ceph's monitor map. Rook lists a monitor a little before it is one.
	member, inQuorum bool
}

// placedMonitors are those in Rook's list.
func placedMonitors(endpoints *corev1.ConfigMap) (monitors []monitor, err error) {
	if endpoints == nil || endpoints.Data["data"] == "" {
		return nil, nil
	}
	var mapping struct {
		Node map[string]struct{ Name, Hostname string }
	}
	if err := json.Unmarshal([]byte(cmp.Or(endpoints.Data["mapping"], "{}")), &mapping); err != nil {
		return nil, fmt.Errorf("the ConfigMap %s: %w", endpointsName, err)
	}
	for endpoint := range strings.SplitSeq(endpoints.Data["data"], ",") {
		name, _, _ := strings.Cut(endpoint, "=")
		monitors = append(monitors, monitor{name: name, host: cmp.Or(mapping.Node[name].Name, mapping.Node[name].Hostname)})
	}
	slices.SortFunc(monitors, func(a, b monitor) int { return strings.Compare(a.name, b.name) })
	return monitors, nil
}

// readMonitors fails unless there is a quorum, as only a quorum answers.
func (r *rook) readMonitors(ctx context.Context) ([]monitor, error) {
	status, err := ask[struct {
		Quorum []string `json:"quorum_names"`
		MonMap struct{ Mons []struct{ Name string } }
	}](ctx, r, "quorum_status")
	if err != nil {
		return nil, err
	}
	endpoints, err := kube.ConfigMaps.Get(ctx, r.site.API, r.namespace, endpointsName)
	if err != nil {
		return nil, err
	}
	monitors, err := placedMonitors(endpoints)
	for _, member := range status.MonMap.Mons {
		i := slices.IndexFunc(monitors, func(m monitor) bool { return m.name == member.Name })
		if i < 0 {
			i, monitors = len(monitors), append(monitors, monitor{name: member.Name})
		}
		monitors[i].member, monitors[i].inQuorum = true, slices.Contains(status.Quorum, member.Name)
	}
	return monitors, err
}

func (r *rook) going(m monitor) bool   { return m.host != "" && r.node(m.host).Leaving }
func (r *rook) staying(m monitor) bool { return !r.going(m) }
func (m monitor) down() bool           { return m.member && !m.inQuorum }

func monitorNames(monitors []monitor) string {
	return strings.Join(each(monitors, func(m monitor) string { return m.name }), ", ")
}

// quorate reports whether these monitors would have a quorum if they were the only ones.
func quorate(monitors []monitor) bool {
	members := where(monitors, func(m monitor) bool { return m.member })
	return 2*len(where(members, func(m monitor) bool { return m.inQuorum })) > len(members)
}

// quorumOutlasts reports whether there is still a quorum if the leaving nodes' monitors just stop.
func (r *rook) quorumOutlasts(monitors []monitor) bool {
	return quorate(each(monitors, func(m monitor) monitor {
		m.inQuorum = m.inQuorum && r.staying(m)
		return m
	}))
}

func largestOdd(n int) int { return max(1, n-1+n%2) }

// vacancies counts the nodes on which Rook can start a monitor now. It starts none while another is down.
func (r *rook) vacancies(monitors []monitor) int {
	if slices.ContainsFunc(where(monitors, r.staying), monitor.down) {
		return 0
	}
	var spec clusterSpec
	if r.cluster != nil {
		spec = r.cluster.Spec
	}
	tolerant := len(spec.Placement["all"].Tolerations)+len(spec.Placement["mon"].Tolerations) > 0
	free := r.site.Where(func(node storage.Node) bool {
		node = r.foreseen(node)
		node.Tainted = node.Tainted && !tolerant
		return node.Usable() && (spec.Mon.AllowMultiplePerNode ||
			!slices.ContainsFunc(monitors, func(m monitor) bool { return r.staying(m) && isHost(node, m.host) }))
	})
	if spec.Mon.AllowMultiplePerNode {
		return len(free) * spec.Mon.Count
	}
	return len(free)
}

// monitorGoal is how many monitors there should be once the leaving nodes have gone.
func (r *rook) monitorGoal(monitors []monitor) int {
	count := 0
	if r.cluster != nil {
		count = r.cluster.Spec.Mon.Count
	}
	if !r.ours() {
		return cmp.Or(count, 3) // Rook's default
	}
	wanted := largestOdd(count + 1)
	if r.spec != nil {
		wanted = r.spec.Ceph.Monitors
	}
	goal := min(wanted, largestOdd(len(where(each(r.site.Nodes, r.foreseen), storage.Node.Eligible))))
	// A monitor that Rook cannot place holds up all its other work, so none is asked for before there is a node for it.
	stay := len(where(monitors, r.staying))
	reachable := max(stay, largestOdd(stay+r.vacancies(monitors)))
	if stay == len(monitors) {
		reachable = max(reachable, count)
	}
	return min(goal, reachable)
}

// settled is nil if there are this many monitors, and each that stays on a node that takes pods is in quorum.
func (r *rook) settled(monitors []monitor, count int) error {
	if absent := where(monitors, func(m monitor) bool {
		return !m.inQuorum && (m.host == "" || r.node(m.host).Usable())
	}); len(absent) > 0 {
		return fmt.Errorf("not in quorum: %s", monitorNames(absent))
	}
	if len(monitors) != count {
		return fmt.Errorf("there are %d monitors, and not %d", len(monitors), count)
	}
	return nil
}

func (r *rook) awaitMonitors(ctx context.Context, holds func([]monitor) error) (monitors []monitor, err error) {
	err = r.site.Wait.For(ctx, "a quorum of Ceph's monitors", func(ctx context.Context) (err error) {
		if monitors, err = r.readMonitors(ctx); err == nil {
			err = holds(monitors)
		}
		if err != nil {
			return fmt.Errorf("%w%s", err, r.trouble(ctx))
		}
		return nil
	})
	return monitors, err
}

func anyQuorum([]monitor) error { return nil }

// trouble adds to an error what Rook and its pods say.
func (r *rook) trouble(ctx context.Context) string {
	text := r.site.API.PodTrouble(ctx, r.namespace, "")
	if live, _ := r.live(ctx); live != nil && live.Status.Phase != "Ready" && live.Status.Message != "" {
		text += "; Rook says: " + live.Status.Message
	}
	return text
}
