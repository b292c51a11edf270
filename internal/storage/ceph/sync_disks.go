package ceph

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/storage"
)

const hostsAtOnce = 32

func (s *syncing) stayers() []storage.Node {
	return s.site.Where(func(node storage.Node) bool { return !node.Leaving })
}

// surveyNodes passes over a host that fails, so that the others go on.
func (s *syncing) surveyNodes(ctx context.Context) {
	nodes := where(s.stayers(), func(node storage.Node) bool { return node.Host != nil && (s.cluster == nil || len(s.named(node)) > 0) })
	found, failures := make([]survey, len(nodes)), make([]error, len(nodes))
	var group errgroup.Group
	group.SetLimit(hostsAtOnce)
	for i, node := range nodes {
		group.Go(func() error {
			found[i], failures[i] = s.inspect(ctx, node, s.identity, s.named(node))
			return nil
		})
	}
	_ = group.Wait()
	s.surveys = map[string]survey{}
	for i, node := range nodes {
		if failures[i] != nil {
			s.plan.Warn("%v", failures[i])
		} else {
			s.surveys[node.Name] = found[i]
		}
	}
}

// planDisks hands all disks over before it waits for any, and names the nodes that are getting an OSD.
func (s *syncing) planDisks() (coming []string) {
	var waits storage.Plan
	for _, node := range s.stayers() {
		s.planDropped(node)
		devices := s.planHandOver(node)
		if len(devices) == 0 || !s.provisions(node) {
			continue
		}
		coming = append(coming, node.Name)
		if s.ours() || s.toolbox != nil {
			act(&waits, node, func(ctx context.Context) error { return s.awaitOSDs(ctx, node, devices) }, "wait for the OSDs of %s", node.Name)
		}
	}
	s.plan.Add(waits)
	if s.cluster != nil && s.ours() {
		for _, e := range s.cluster.Spec.Storage.Nodes {
			if !slices.ContainsFunc(s.site.Nodes, func(node storage.Node) bool { return isHost(node, e.name()) }) {
				s.planUnlist(&s.plan, s.node(e.name()))
			}
		}
	}
	return coming
}

// planHandOver returns the node's devices on which an OSD has yet to start.
func (s *syncing) planHandOver(node storage.Node) (due []string) {
	listed := s.listed(node)
	unlisted := func(device string) bool { return !slices.Contains(listed, device) }
	found, checked := s.surveys[node.Name]
	var give []string
	switch fresh := where(s.named(node), unlisted); {
	case len(fresh) > 0 && s.choosesItself(node):
		s.plan.Warn("%s chooses the disks of %s by a rule of its own, so %s is not added", s, node.Name, strings.Join(fresh, ", "))
	case !checked && node.Joining:
		give, due = fresh, fresh
	case !checked && len(fresh) > 0:
		s.plan.Warn("%s of %s cannot be checked now, and is not given to Ceph", strings.Join(fresh, ", "), node.Name)
	case len(found.stale) > 0 && len(fresh) > 0:
		s.plan.Warn("%s gets no OSD, as another Ceph cluster left %s", node.Name, strings.Join(found.stale, ", "))
	default:
		for _, d := range found.disks {
			if objection := d.objection(s.osds, s.ledger); objection != "" {
				s.plan.Warn("%s of %s is not used, as it %s", d.device, node.Name, objection)
				continue
			}
			s.planWipe(node, d)
			// An adopted cluster may know its OSD's disk by another name.
			if unlisted(d.device) && (s.ours() || !d.started(s.osds)) {
				give = append(give, d.device)
			}
			if !d.started(s.osds) {
				due = append(due, d.device)
			}
		}
	}
	if len(give) > 0 {
		act(&s.plan, node, func(ctx context.Context) error { return s.handOver(ctx, node, give) }, "give %s of %s to Ceph", strings.Join(give, ", "), node.Name)
	}
	return due
}

// planWipe is for a host that could not be reached when its OSD was purged, and is back.
func (s *syncing) planWipe(node storage.Node, d disk) {
	for _, uuid := range d.osds {
		if e := s.ledger.of(uuid); e.Purged {
			act(&s.plan, node, func(ctx context.Context) error { return s.wipe(ctx, node, []retiree{e}) },
				"wipe %s of %s, whose OSD was emptied and purged", d.device, node.Name)
		}
	}
}

// planDropped keeps Rook from ever taking anew a disk that the Clusterfile has stopped naming.
func (s *syncing) planDropped(node storage.Node) {
	if s.cluster == nil || !s.ours() {
		return
	}
	named := s.named(node)
	if dropped := where(s.listed(node), func(device string) bool { return !slices.Contains(named, device) }); len(dropped) > 0 {
		act(&s.plan, node, func(ctx context.Context) error { return s.withdraw(ctx, node, dropped) },
			"take %s of %s off Rook's list of disks", strings.Join(dropped, ", "), node.Name)
	}
	if found, checked := s.surveys[node.Name]; checked || len(named) == 0 {
		if others := where(s.osds.on(hostname(node)), func(o osd) bool { return !found.holds(o.UUID) && !s.ledger.of(o.UUID).Dead }); len(others) > 0 {
			s.plan.Warn("%s of %s is on no disk that the Clusterfile names, and stays in Ceph until its host is removed", names(others), node.Name)
		}
	}
}
