package processor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/pkg/checker"
)

// verifyCluster reads back the control plane and the list of nodes, and saves a kubeconfig that works.
func (s *session) verifyCluster(ctx context.Context, w *work) error {
	masters := s.connected(w.masters)
	live := s.live
	if len(w.plan.Changes) > 0 {
		live = nil
	}
	err := s.waitLimit().For(ctx, "the cluster to match the plan", func(ctx context.Context) error {
		if live == nil {
			live = s.access.ReadLive(ctx, masters)
		}
		err := s.mismatch(w, live, masters)
		if err != nil {
			live = nil
		}
		return err
	})
	if err != nil {
		return err
	}
	kubeconfig, err := s.kubeconfig(ctx, s.hosts[live.Serving[0]])
	if err != nil {
		return err
	}
	return s.home.SaveKubeconfig(s.record.Name, kubeconfig)
}

func (s *session) mismatch(w *work, live *checker.Live, connected []*checker.Host) error {
	if err := errors.Join(live.EtcdErr, live.APIErr); err != nil {
		return err
	}
	v := votersOf(live.Members)
	if !s.kubeadm.ExternalEtcd() && (len(v) != len(w.masters) || slices.ContainsFunc(w.masters, func(ip netip.Addr) bool { _, votes := v[ip]; return !votes })) {
		return fmt.Errorf("etcd has %d voters, which are not the masters %s", len(v), addressList(w.masters))
	}
	for _, master := range connected {
		if !s.inScope(master.IP) {
			continue
		}
		if !s.kubeadm.ExternalEtcd() && !v[master.IP] {
			return fmt.Errorf("etcd is down on %s", master.IP)
		}
		if !slices.Contains(live.Serving, master.IP) {
			return fmt.Errorf("the API server on %s is not ready", master.IP)
		}
	}
	gone := map[netip.Addr]bool{}
	for _, leaving := range w.departures() {
		gone[leaving.IP] = true
	}
	for _, host := range w.receivers() {
		delete(gone, host.IP)
	}
	for _, node := range live.Nodes {
		if gone[node.IP] {
			return fmt.Errorf("%s is still a node", node.IP)
		}
	}
	return nil
}
