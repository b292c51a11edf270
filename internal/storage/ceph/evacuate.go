package ceph

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// evacuation is what one Evacuate has read of one CephCluster.
type evacuation struct {
	*rook
	plan     storage.Plan
	ledger   ledger
	held     []corev1.PersistentVolume
	osds     *osdMap
	monitors []monitor
	// forfeit has a verdict for each Loss.
	forfeit []verdict
}

func (p provider) Evacuate(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	all, err := clusters.List(ctx, site.API, "", "")
	if err != nil || len(site.Leaving()) == 0 {
		return plan, err
	}
	for _, cluster := range where(all, func(cluster cephCluster) bool { return !cluster.Spec.External.Enable }) {
		e := &evacuation{}
		if e.rook, err = p.around(ctx, site, &cluster, len(all)); err != nil {
			return plan, err
		}
		if err := e.planAll(ctx); err != nil {
			return plan, err
		}
		plan.Add(e.plan)
	}
	return plan, nil
}

func (e *evacuation) planAll(ctx context.Context) (err error) {
	if e.ledger, err = readLedger(e.cluster); err != nil {
		return err
	}
	if err := e.answerFor(ctx); err != nil {
		return err
	}
	if err := e.planRelease(ctx); err != nil {
		return err
	}
	if e.monitors, err = e.readMonitors(ctx); err == nil {
		e.osds, err = e.readMap(ctx)
	}
	if err != nil {
		return e.planBlind(ctx, err)
	}
	// The monitor of a dead host can wait for the replacement, unless it still runs and the quorum rests on it.
	needed := !e.quorumOutlasts(e.monitors)
	if err := e.planDead(ctx); err != nil || (!needed && !slices.ContainsFunc(e.site.Nodes, departing)) {
		return err
	}
	e.planUnfinished(&e.plan, e.osds, e.ledger)
	e.planResume(&e.plan)
	e.planPutBack(&e.plan, e.osds, e.ledger, func(o osd) bool { return keepsDisks(e.node(o.host)) && !e.ledger.of(o.UUID).Dead })
	e.checkReturning(ctx)
	if err := e.planOSDs(ctx); err != nil {
		return err
	}
	if needed || slices.ContainsFunc(e.monitors, func(m monitor) bool { return departing(e.node(m.host)) }) ||
		(e.ours() && e.monitorGoal(e.monitors) < max(len(e.monitors), e.cluster.Spec.Mon.Count)) {
		e.planMonitors(&e.plan, e.monitors)
	}
	return nil
}

func (e *evacuation) answerFor(ctx context.Context) (err error) {
	if e.held, err = e.volumes(ctx); err != nil {
		return err
	}
	if e.plan.Claims, err = e.claimsOn(ctx, e.held); err != nil {
		return err
	}
	budgets, err := kube.Budgets.List(ctx, e.site.API, e.namespace, "")
	for _, budget := range budgets {
		if strings.HasPrefix(budget.Name, "rook-ceph-") {
			e.plan.Budgets = append(e.plan.Budgets, e.namespace+"/"+budget.Name)
		}
	}
	return err
}

// planBlind is for a Ceph that cannot be asked. Only nodes on which Rook runs no OSD and no monitor may go.
func (e *evacuation) planBlind(ctx context.Context, cause error) error {
	deployments, err := e.osdDeployments(ctx)
	if err != nil {
		return err
	}
	endpoints, err := kube.ConfigMaps.Get(ctx, e.site.API, e.namespace, endpointsName)
	if err != nil {
		return err
	}
	monitors, err := placedMonitors(endpoints)
	hosts := append(each(deployments, pinnedTo), each(monitors, func(m monitor) string { return m.host })...)
	remedy := "bring Ceph's monitors and toolbox back first"
	if e.toolbox == nil {
		remedy = "deploy Rook's toolbox in namespace " + e.namespace
	}
	for _, node := range e.site.Leaving() {
		problem := fmt.Sprintf("%s has an OSD or a monitor of %s, which cannot be asked what depends on it: %v", node.Name, e, cause)
		switch {
		case !slices.ContainsFunc(hosts, func(host string) bool { return isHost(node, host) }):
		case node.Dead:
			e.plan.Losses = append(e.plan.Losses, storage.Loss{Host: node.IP, Problem: problem + atStake(e.held), Remedy: remedy})
		default:
			e.plan.Obstacles = append(e.plan.Obstacles, storage.Obstacle{Host: node.IP, Check: "ceph-status", Problem: problem, Remedy: remedy})
		}
	}
	return err
}

func atStake(volumes []corev1.PersistentVolume) string {
	if len(volumes) == 0 {
		return ""
	}
	return "; the volumes at stake are " + describe(volumes)
}

func (e *evacuation) lose(osds []osd, v verdict) {
	names := each(v.pools, func(p pool) string { return p.Name })
	volumes := where(e.held, func(volume corev1.PersistentVolume) bool { return inPools(volume, names...) })
	e.forfeit = append(e.forfeit, v)
	e.plan.Losses = append(e.plan.Losses, storage.Loss{
		Host: e.node(osds[0].host).IP, Remedy: v.remedy,
		Problem: fmt.Sprintf("without %s, Ceph pool %s %s%s", strings.Join(e.hostsOf(osds), ", "), poolNames(v.pools), v.problem, atStake(volumes)),
	})
}

// checkReturning is for nodes that are away for a while, and whose OSDs keep their data.
func (e *evacuation) checkReturning(ctx context.Context) {
	away := where(e.kept(e.osds), func(o osd) bool { return o.host != "" && departing(e.node(o.host)) })
	hosts := e.hostsOf(away)
	if len(hosts) > 1 {
		obstruct(&e.plan, "ceph-osd", "change the role of one of them at a time", "the OSDs of %s would all be down at once", strings.Join(hosts, ", "))
	} else if len(hosts) == 1 {
		if _, err := e.ceph(ctx, append([]string{"osd", "ok-to-stop"}, each(away, osd.String)...)...); err != nil {
			e.plan.Warn("some Ceph volumes will not answer until %s is back, as they cannot do without %s", hosts[0], names(away))
		}
	}
}

func (e *evacuation) planOSDs(ctx context.Context) error {
	nodes := e.site.Where(func(node storage.Node) bool { return departing(node) && !node.Returns })
	leaving := where(e.osds.OSDs, func(o osd) bool {
		return slices.ContainsFunc(nodes, func(node storage.Node) bool { return isHost(node, o.host) })
	})
	lowering, err := e.planRoom(ctx, leaving)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		own := where(leaving, func(o osd) bool { return isHost(node, o.host) })
		if len(own) == 0 {
			e.planUnlist(&e.plan, node)
			continue
		}
		// Out comes first, so that the copies that a lower size drops are this host's.
		e.planTakeOut(&e.plan, e.ledger, own)
		e.plan.Add(lowering)
		lowering = storage.Plan{}
		e.planPurge(&e.plan, node, own, e.forfeit)
	}
	return nil
}

// planRoom judges the move as a whole, and returns the lowering of Slipway's pools that it needs.
func (e *evacuation) planRoom(ctx context.Context, leaving []osd) (lowering storage.Plan, err error) {
	if len(leaving) == 0 {
		return lowering, nil
	}
	awaited := e.awaited()
	kept := where(e.kept(e.osds), func(o osd) bool {
		return !slices.ContainsFunc(awaited, func(node storage.Node) bool { return isHost(node, o.host) })
	})
	hosts := e.hostsOf(kept)
	coming := len(where(awaited, func(node storage.Node) bool { return e.site.Planned || node.Joining }))
	if err := e.planVerdicts(ctx, kept, leaving, coming); err != nil {
		return lowering, err
	}
	// Data settles only once none is meant for an OSD that will never be back.
	e.planTakeOut(&e.plan, e.ledger, e.lost(e.osds, e.ledger))
	sizes, err := e.poolSizes(ctx, e.osds)
	if size := len(hosts) + coming; size > 0 && len(sizes) > 0 && size < slices.Max(sizes) {
		lowering.Warnings = warnOfCopies(size)
		e.planResize(&lowering, sizes, size)
	}
	// The plan that the user saw counted on these hosts.
	if coming < len(awaited) && len(lowering.Actions)+len(e.forfeit) > 0 {
		obstruct(&e.plan, "ceph-osd", "get that OSD running first, or drop that host's disks from spec.ceph.disks",
			"Ceph would keep fewer copies or lose data, as no OSD has started on %s", strings.Join(each(awaited, func(node storage.Node) string { return node.Name }), ", "))
	}
	return lowering, err
}

// awaited are the nodes that stay or are reinstalled, on whose named disks an OSD has yet to start.
func (e *evacuation) awaited() []storage.Node {
	started := e.hostsOf(where(e.kept(e.osds), func(o osd) bool { return o.UpFrom > 0 }))
	return e.site.Where(func(node storage.Node) bool {
		return (!node.Leaving || reinstalled(node)) && len(e.named(node)) > 0 && !slices.Contains(started, node.Name)
	})
}

func (e *evacuation) planVerdicts(ctx context.Context, kept, leaving []osd, coming int) error {
	verdicts, err := e.judge(ctx, e.osds, e.ledger, kept, leaving, coming)
	if err != nil {
		return err
	}
	for _, v := range verdicts {
		if v.passing {
			obstruct(&e.plan, "ceph-osd", v.remedy, "Ceph pool %s %s", poolNames(v.pools), v.problem)
		} else {
			e.lose(leaving, v)
		}
	}
	// An OSD that is down moves nothing, and neither do those of hosts that went before.
	silent := append(where(leaving, func(o osd) bool { return !o.up() }), e.lost(e.osds, e.ledger)...)
	return e.planOrphans(ctx, silent)
}
