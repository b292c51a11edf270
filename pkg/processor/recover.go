package processor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Recover makes target.Master the only member of an etcd that has lost its quorum, after copying
// its data. The next Apply then removes the other masters, or joins them afresh.
func Recover(ctx context.Context, target Target, options Options) (plan *Plan, err error) {
	if !target.Master.IsValid() {
		return nil, fault.BadInput("name the surviving master with --from")
	}
	err = inSession(ctx, "recover", toChange, target, options, func(ctx context.Context, s *session) error {
		r := &recovery{session: s}
		if err := s.check(ctx, r.observe); err != nil {
			return err
		}
		plan = r.plan()
		if err := s.approve(plan); err != nil || len(plan.Changes) == 0 {
			return err
		}
		if err := r.pipeline().run(ctx, s.emit); err != nil {
			return err
		}
		s.note("etcd's data from before is in %s on %s", r.backupDir, r.survivor.IP)
		s.note("now apply a Clusterfile: it removes the lost masters that it omits, and joins afresh those that it lists")
		return nil
	})
	return plan, err
}

type recovery struct {
	*session
	survivor *checker.Host
	// lost are all the other masters, and reachable those of them that can be stopped.
	lost               []netip.Addr
	reachable, workers []*checker.Host
	backupDir          string
}

func (r *recovery) observe(ctx context.Context) error {
	if err := r.requireRecord(ctx); err != nil {
		return err
	}
	r.desired = r.recordedWithSecrets()
	ip := r.target.Master.Addr()
	if r.survivor = r.hosts[ip]; r.survivor == nil || !slices.Contains(desiredMasters(r.recorded), ip) {
		return fault.BadInput("%s is not a master of cluster %s", ip, r.record.Name)
	}
	if err := r.contact(ctx, r.sortedHosts(), false); err != nil {
		return err
	}
	r.lost = slices.DeleteFunc(desiredMasters(r.recorded), func(master netip.Addr) bool { return master == ip })
	for _, host := range r.sortedHosts() {
		switch {
		case !host.BelongsTo(r.record.ID) || host == r.survivor:
		case host.Role == clusterfile.Master:
			r.reachable = append(r.reachable, host)
		case host.Role == clusterfile.Node && host.Stage() == protocol.Joined && host.Facts.Record.Role == string(host.Role):
			r.workers = append(r.workers, host)
		}
	}
	return r.observeCluster(ctx)
}

func (r *recovery) plan() *Plan {
	plan := newPlan(r.record.Name)
	refuse := func(host netip.Addr, problem, remedy string) *Plan {
		plan.refuse(checker.Finding{Host: host, Check: "recover", Problem: problem, Remedy: remedy})
		return plan
	}
	switch {
	case r.record.Phase != state.Formed && r.record.Phase != state.Recovering:
		plan.refuse(unfinished(r.record.Phase))
		return plan
	case r.kubeadm.ExternalEtcd():
		return refuse(netip.Addr{}, "its etcd is external", "recover that with its own tools")
	case r.survivor.Err != nil:
		plan.refuse(checker.ConnectionFinding(r.survivor))
		return plan
	case r.live != nil && r.live.EtcdErr == nil && len(r.live.Members) == 1 && r.live.Members[0].IP == r.survivor.IP && len(r.record.Fenced) > 0:
		return plan // it has been done
	case r.live != nil && (r.live.EtcdErr == nil || slices.ContainsFunc(r.live.Members, func(m checker.Member) bool { return m.Healthy })):
		return refuse(netip.Addr{}, "etcd has its quorum", "remove a dead master with `slipway delete` or `slipway apply`")
	case !r.survivor.BelongsTo(r.record.ID) || r.survivor.Stage() != protocol.Joined || !slices.Contains(r.survivor.Facts.Data, r.kubeadm.EtcdDataDir()):
		return refuse(r.survivor.IP, "holds no complete copy of the cluster's data", "recover from another master")
	}
	for _, host := range r.sortedHosts() {
		switch {
		case host.Err == nil:
		case host.Role == clusterfile.Node:
			plan.warn("%s is skipped, and a later apply will catch it up: %v", host.IP, host.Err)
		case errors.Is(host.Err, ssh.ErrUnreachable):
			plan.warn("%s does not answer. If it is running behind a broken network, going ahead splits the cluster in two", host.IP)
		default:
			refuse(host.IP, fmt.Sprintf("is on, but its etcd cannot be stopped: %v", host.Err), "restore SSH to it, accept its new key, or power it off")
		}
	}
	for _, master := range r.reachable {
		plan.change(ActionFence, master, "its control plane stops, and its data stays")
	}
	plan.change(ActionRecover, r.survivor, "becomes etcd's only member; writes that had not reached it are lost")
	for _, worker := range r.workers {
		plan.change(ActionSyncIPVS, worker, r.survivor.IP.String())
	}
	plan.Steps, plan.NeedsConfirmation = r.pipeline().names(), true
	return plan
}

// pipeline turns the workers away from the lost masters first, in case those come back with a quorum of their own.
func (r *recovery) pipeline() pipeline {
	alone := stageRun{r.session, stage{after: []netip.Addr{r.survivor.IP}}}
	var (
		announce = once("preprocess", r.announce)
		fence    = perHost("fence", r.reachable, r.fence).afterAll(announce)
		sync     = perHost("sync-ipvs", r.workers, alone.syncBalancer).afterAll(announce)
		rebuild  = perHost("recover", []*checker.Host{r.survivor}, r.rebuild).afterAll(fence, sync)
		verify   = once("verify", r.verify).afterAll(rebuild)
	)
	return pipeline{announce, fence, sync, rebuild, verify}
}

// announce keeps every other command away until etcd runs as usual again.
func (r *recovery) announce(ctx context.Context, _ *task) error {
	resumed := r.record.Phase == state.Recovering && slices.Equal(r.record.Fenced, r.lost)
	r.record.Phase, r.record.Fenced = state.Recovering, r.lost
	if err := errors.Join(r.openAccess(ctx), r.home.Remember(r.record.ID, r.desired)); err != nil {
		return err
	}
	if !resumed {
		if err := r.storeRecord(ctx, append([]*checker.Host{r.survivor}, r.reachable...)); err != nil {
			return err
		}
	}
	// A second attempt has the same generation, and so keeps the first one's copy.
	r.backupDir = fmt.Sprintf("%s-before-recover-%.6s-%d", path.Clean(r.kubeadm.EtcdDataDir()), r.record.ID, r.record.Generation)
	return nil
}

func (r *recovery) fence(ctx context.Context, t *task) error { return r.runtime().Fence(ctx, t.host) }

func (r *recovery) rebuild(ctx context.Context, t *task) error {
	return r.runtime().Rebuild(ctx, t.host, r.backupDir)
}

func (r *recovery) verify(ctx context.Context, _ *task) error {
	masters := []netip.Addr{r.survivor.IP}
	r.live = nil
	if err := r.verifyCluster(ctx, &work{plan: newPlan(r.record.Name), masters: masters}); err != nil {
		return err
	}
	r.record.Phase, r.record.Balanced = state.Formed, masters
	return r.storeRecord(ctx, r.connected(masters))
}
