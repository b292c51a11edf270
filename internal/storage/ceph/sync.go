package ceph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/slipway-k8s/slipway/internal/storage"
)

// syncing is what one Sync has read.
type syncing struct {
	*rook
	plan     storage.Plan
	identity identity
	ledger   ledger
	// osds is nil, and monitors are only Rook's list, unless Ceph can be asked.
	osds     *osdMap
	monitors []monitor
	// surveys are by node name, of the nodes that stay and could be looked at.
	surveys map[string]survey
}

var errSilent = errors.New("no answer from Ceph")

func (p provider) Sync(ctx context.Context, site *storage.Site) (storage.Plan, error) {
	s, err := p.sync(ctx, site)
	if !errors.Is(err, errSilent) {
		return s.plan, err
	}
	// The monitors are still forming, or the toolbox is moving. What is due can only be told afterwards.
	s.planResume(&s.plan)
	s.plan.Warn("%v", err)
	s.plan.Act(s.finishLater, "wait for a quorum of Ceph's monitors, then bring its disks, pools and classes in step")
	return s.plan, nil
}

func (s *syncing) finishLater(ctx context.Context) error {
	if s.ours() && len(s.monitors) == 0 {
		// Nodes may have gone since the CephCluster was made.
		if err := s.setMonitorCount(ctx, s.monitorGoal(nil)); err != nil {
			return err
		}
	}
	if _, err := s.awaitMonitors(ctx, anyQuorum); err != nil {
		return err
	}
	again, err := s.sync(ctx, s.site)
	if err != nil {
		return err
	}
	if obstacles := again.plan.Obstacles; len(obstacles) > 0 {
		return fmt.Errorf("%s: %s", obstacles[0].Problem, obstacles[0].Remedy)
	}
	for _, action := range again.plan.Actions {
		s.site.Note("%s", action.Detail)
		if err := action.Do(ctx); err != nil {
			return fmt.Errorf("%s: %w", action.Detail, err)
		}
	}
	return nil
}

func (p provider) sync(ctx context.Context, site *storage.Site) (s *syncing, err error) {
	s = &syncing{}
	if s.rook, err = p.find(ctx, site); err != nil {
		return s, err
	}
	if s.checkCluster(); len(s.plan.Obstacles) > 0 {
		return s, nil
	}
	if err := s.planRestore(ctx, &s.plan); err != nil || len(s.plan.Obstacles) > 0 {
		return s, err
	}
	if err := s.read(ctx); err != nil {
		return s, err
	}
	s.planUnfinished(&s.plan, s.osds, s.ledger)
	s.planResume(&s.plan)
	if err := s.planCluster(ctx); err != nil {
		return s, err
	}
	lost := s.lostOSDs()
	s.planPutBack(&s.plan, s.osds, s.ledger, func(o osd) bool { return s.isBack(o) && !among(lost, o.ID) })
	hosts, err := s.diskHosts(ctx, lost, s.planDisks())
	if err != nil {
		return s, err
	}
	if hosts == 0 && s.cluster == nil {
		obstruct(&s.plan, "ceph-disk", "name a blank disk of a node that takes pods in spec.ceph.disks", "Ceph has no disk that it may use")
	}
	return s, s.planData(ctx, hosts, lost)
}

func (s *syncing) checkCluster() {
	switch {
	case s.cluster == nil && len(s.site.Where(storage.Node.Usable)) == 0:
		obstruct(&s.plan, "ceph-quorum", "add a node, or make one take pods", "no node can run a Ceph monitor")
	case s.cluster == nil:
	case s.cluster.DeletionTimestamp != nil || s.cluster.Spec.CleanupPolicy.Confirmation != "":
		obstruct(&s.plan, "ceph-cluster", "let its removal finish first, or clear its spec.cleanupPolicy if that has not begun", "%s is set to be deleted", s)
	case s.cluster.Spec.External.Enable:
		obstruct(&s.plan, "ceph-adoption", "leave the Storage document out", "%s is external, so Rook can add no disks or pools to it", s)
	case s.clusterCount > 1 && !s.ours() && s.namespace != defaultNamespace:
		obstruct(&s.plan, "ceph-adoption", "leave the Storage document out", "there are %d CephClusters, and none in namespace %s", s.clusterCount, defaultNamespace)
	}
}

func (s *syncing) read(ctx context.Context) (err error) {
	if s.identity, err = s.readIdentity(ctx); err != nil {
		return err
	}
	if s.ledger, err = readLedger(s.cluster); err != nil {
		return err
	}
	if s.monitors, err = placedMonitors(s.identity.endpoints); err != nil {
		return err
	}
	if !s.ours() && s.toolbox == nil {
		s.plan.Warn("%s has no toolbox, so its quorum and new OSDs are not checked, and no host with an OSD or a monitor can be removed", s)
	} else if s.cluster != nil {
		monitors, err := s.readMonitors(ctx)
		if err == nil {
			s.monitors = monitors
			s.osds, err = s.readMap(ctx)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errSilent, err)
		}
	}
	s.surveyNodes(ctx)
	return nil
}

// anyDeparting includes a reinstalled host, which a plan shows only as leaving.
func (s *syncing) anyDeparting() bool {
	return slices.ContainsFunc(s.site.Nodes, func(node storage.Node) bool { return departing(node) || node.Returns })
}

func (s *syncing) planCluster(ctx context.Context) error {
	if !s.ours() {
		return nil
	}
	goal := s.monitorGoal(s.monitors)
	if wanted := s.spec.Ceph.Monitors; goal < wanted {
		s.plan.Warn("Ceph runs %d of %d monitors, as each needs a node of its own that takes pods", goal, wanted)
	}
	if s.cluster == nil {
		for _, node := range s.site.Where(storage.Node.Eligible) {
			if stale := s.surveys[node.Name].stale; len(stale) > 0 {
				obstruct(&s.plan, "ceph-leftovers", "move it away, if that cluster is gone for good",
					"a monitor on %s would start on another Ceph cluster's %s", node.Name, strings.Join(stale, ", "))
			}
		}
		s.planCreation(&s.plan, goal)
		return nil
	}
	if !s.identity.copied() {
		s.plan.Act(s.saveIdentity, "keep a copy of Ceph's fsid, keys and monitor addresses in the %s", copyPlace)
	}
	// While nodes are about to leave, the monitors are Evacuate's. Those that cannot be moved now must not keep disks from being added.
	if !s.anyDeparting() {
		var monitors storage.Plan
		s.planMonitors(&monitors, s.monitors)
		s.plan.Actions = append(s.plan.Actions, monitors.Actions...)
		for _, obstacle := range monitors.Obstacles {
			s.plan.Warn("%s", obstacle.Problem)
		}
	}
	return s.planSettings(ctx, &s.plan)
}

// diskHosts counts the hosts that stay and have an OSD, up or down, or are getting one.
func (s *syncing) diskHosts(ctx context.Context, lost []osd, coming []string) (int, error) {
	for _, node := range s.site.Where(reinstalled) {
		if s.site.Planned && len(s.named(node)) > 0 {
			coming = append(coming, node.Name)
		}
	}
	if s.osds != nil {
		return len(distinct(append(coming, s.hostsOf(where(s.kept(s.osds), func(o osd) bool { return !among(lost, o.ID) }))...))), nil
	}
	deployments, err := s.osdDeployments(ctx)
	osds := each(deployments, func(deployment appsv1.Deployment) osd {
		return osd{host: pinnedTo(deployment), above: []treeItem{{Type: "host", Name: deployment.Labels["failure-domain"]}}}
	})
	return len(distinct(append(coming, s.hostsOf(s.kept(&osdMap{OSDs: osds}))...))), err
}

// planData takes lost OSDs out before it lowers the size, so that the copies that are dropped are theirs.
func (s *syncing) planData(ctx context.Context, hosts int, lost []osd) error {
	sizes, err := s.poolSizes(ctx, s.osds)
	if err != nil {
		return err
	}
	size := min(hosts, mostCopies)
	s.plan.Warnings = append(s.plan.Warnings, warnOfCopies(size)...)
	if len(sizes) > 0 && (size == 0 || s.anyDeparting() || s.osds == nil) {
		size = max(size, sizes[0])
	}
	if size == 0 {
		s.plan.Warn("Ceph has no OSD, so Slipway's pools and classes have to wait")
		return nil
	}
	s.planTakeOut(&s.plan, s.ledger, lost)
	if err := s.planPools(ctx, &s.plan, sizes, size); err != nil {
		return err
	}
	if err := s.planClasses(ctx, &s.plan); err != nil {
		return err
	}
	return s.planLost(ctx, lost, hosts)
}
