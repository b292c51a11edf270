package processor

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

var (
	// startUpWait lets a control plane that is booting or electing answer before it is called down.
	startUpWait = wait.Limit{Duration: 45 * time.Second}
	// leaseWait is a little longer than a Lease lasts.
	leaseWait = wait.Limit{Duration: 50 * time.Second}
)

// observe completes the situation once the record has been looked for and s.desired is set.
func (s *session) observe(ctx context.Context) error {
	s.forgetBystanders()
	s.know(s.desired.Hosts...)
	if s.record != nil {
		s.recall(s.recorded.Hosts...)
		if err := s.observeCluster(ctx); err != nil {
			return err
		}
	}
	if err := s.contact(ctx, s.know(s.desired.HostsWithRole(clusterfile.Master)...), true); err != nil {
		return err
	}
	if err := s.contact(ctx, s.hostsToContact(), false); err != nil {
		return err
	}
	if err := s.checkClusterNames(); err != nil {
		return err
	}
	if s.live != nil && s.live.APIErr == nil {
		s.awaitLeases(ctx)
	}
	s.findDamage()
	return context.Cause(ctx)
}

func (s *session) observeCluster(ctx context.Context) error {
	if s.record.Phase != state.Founding && s.record.Phase != state.Formed {
		return nil
	}
	if err := s.openAccess(ctx); err != nil || s.record.Phase == state.Founding {
		return err
	}
	masters := s.masters()
	running := slices.DeleteFunc(slices.Clone(masters), func(master *checker.Host) bool {
		return !slices.Contains(master.Facts.ActiveUnits, protocol.KubeletUnit)
	})
	_ = startUpWait.For(ctx, "the control plane", func(context.Context) error {
		s.live = s.access.ReadLive(ctx, masters)
		if voters, _ := checker.CountVoters(s.live.Members); 2*len(running) <= voters {
			return nil
		}
		return errors.Join(s.live.APIErr, s.live.EtcdErr)
	})
	s.knowLiveHosts()
	return nil
}

// knowLiveHosts adds the nodes and members that no record has, with the cluster-wide login.
func (s *session) knowLiveHosts() {
	var found []clusterfile.Host
	add := func(ip netip.Addr, role clusterfile.Role) {
		if ip.IsValid() && s.hosts[ip] == nil {
			found = append(found, clusterfile.Host{IP: ip, Role: role, SSH: s.desired.SSH})
		}
	}
	for _, member := range s.live.Members {
		add(member.IP, clusterfile.Master)
	}
	for _, node := range s.live.Nodes {
		add(node.IP, roleOf(node))
	}
	s.recall(found...)
}

func roleOf(node kube.Node) clusterfile.Role {
	if node.Master {
		return clusterfile.Master
	}
	return clusterfile.Node
}

// awaitLeases waits while the Lease of a host that is to leave disagrees with what SSH shows. A host
// that has just gone off has a fresh one; a live host has a stale one after an outage, or with a slow clock.
func (s *session) awaitLeases(ctx context.Context) {
	undecided := func() map[string]time.Time {
		heartbeats := map[string]time.Time{}
		for _, seat := range s.seats() {
			leaves := s.inScope(seat.IP) && (seat.wanted == nil || seat.currentRole() != seat.Role) && seat.Stage() != protocol.Leaving
			if !leaves || seat.node == nil || s.live.Renewing[seat.node.Name] || (seat.Stage() == "" && !errors.Is(seat.Err, ssh.ErrUnreachable)) {
				continue
			}
			if running := seat.Facts != nil && slices.Contains(seat.Facts.ActiveUnits, protocol.KubeletUnit); running == s.live.Silent(*seat.node) {
				heartbeats[seat.node.Name] = seat.node.Heartbeat
			}
		}
		return heartbeats
	}
	first := undecided()
	if len(first) == 0 {
		return
	}
	s.note("waiting up to %s to see whether these nodes still report: %s", leaseWait.Duration, strings.Join(slices.Sorted(maps.Keys(first)), ", "))
	s.live.Renewing = map[string]bool{}
	_ = leaseWait.For(ctx, "Leases", func(ctx context.Context) error {
		if err := s.access.RefreshNodes(ctx, s.hosts[s.live.Serving[0]], s.live); err != nil {
			return err
		}
		for _, node := range s.live.Nodes {
			if before, watched := first[node.Name]; watched && !node.Heartbeat.Equal(before) {
				s.live.Renewing[node.Name] = true
			}
		}
		if len(undecided()) > 0 {
			return errors.New("undecided")
		}
		return nil
	})
}

func (s *session) findDamage() {
	s.broken = map[netip.Addr][]string{}
	if s.record == nil {
		return
	}
	setup := s.setup()
	for _, host := range s.hosts {
		if host.BelongsTo(s.record.ID) && host.Stage() == protocol.Joined && host.Facts.Record.Role == string(host.Role) && (s.record.Image(host.Facts.Arch) != nil || s.images.Rootfs(host.Facts.Arch) != nil) {
			// With no agent for its architecture, this slipway can neither judge nor mend the host.
			s.broken[host.IP], _ = setup.Broken(host)
		}
	}
}

// addWorkloads puts in the plan what each drain would meet.
func (s *session) addWorkloads(ctx context.Context, w *work) error {
	for _, departure := range w.departures() {
		if !departure.drain {
			if departure.node != "" && departure.BelongsTo(s.record.ID) && departure.Stage() == protocol.Joined {
				w.plan.warn("%s cannot be drained, as its kubelet does not report: its pods are stopped without eviction", departure.IP)
			}
			continue
		}
		api, err := s.access.API(s.hosts[s.live.Serving[0]])
		if err != nil {
			return err
		}
		workloads, err := api.WorkloadsOn(ctx, departure.node)
		if err != nil {
			return err
		}
		met := func(budget string) bool { return slices.Contains(w.budgetsMet, budget) }
		workloads.BlockingBudgets, workloads.SpentBudgets = slices.DeleteFunc(workloads.BlockingBudgets, met), slices.DeleteFunc(workloads.SpentBudgets, met)
		w.plan.addWorkloads(departure.IP, workloads, s.IgnoreDisruptionBudgets)
	}
	return nil
}
