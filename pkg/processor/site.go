package processor

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/runtime"
)

// plannedSite is the cluster with the hosts that will join, and with those that will leave marked.
func (s *session) plannedSite(ctx context.Context, w *work) (*storage.Site, error) {
	var via *checker.Host
	if s.live != nil {
		via = s.hosts[s.live.Serving[0]]
	}
	site, err := s.newSite(ctx, via, s.plannedNodes(w), s.shelf(w.masters))
	if err == nil {
		site.Planned = true
	}
	return site, err
}

// liveSite is the cluster as these masters report it now.
func (s *session) liveSite(ctx context.Context, masters []netip.Addr, leaving []departure, t *task) (*storage.Site, error) {
	via, err := s.serving(ctx, masters)
	if err != nil {
		return nil, err
	}
	var live checker.Live
	if err := s.access.RefreshNodes(ctx, via, &live); err != nil {
		return nil, err
	}
	bundles := s.shelf(masters)
	bundles.Progress = t.progress
	return s.newSite(ctx, via, s.storageNodes(live.Nodes, leaving), bundles)
}

func (s *session) newSite(ctx context.Context, via *checker.Host, nodes []storage.Node, bundles storage.Bundles) (site *storage.Site, err error) {
	site = &storage.Site{Nodes: nodes, Bundles: bundles, Wait: s.waitLimit(), Note: s.note}
	if via != nil {
		if site.API, err = s.access.API(via); err != nil {
			return nil, err
		}
		site.Exec = func(ctx context.Context, namespace, pod string, command ...string) ([]byte, error) {
			return via.Conn.Output(ctx, append([]string{"kubectl", "--kubeconfig", runtime.AdminKubeconfig, "exec", "--namespace", namespace, pod, "--"}, command...)...)
		}
	}
	if spec := s.desired.Storage; spec != nil {
		site.Class = storageProviders[spec.Provider].class
		site.DefaultClass, err = storage.WillBeDefault(ctx, site, site.Class, spec.DefaultClass)
	}
	return site, err
}

func (s *situation) storageNodes(live []kube.Node, leaving []departure) []storage.Node {
	departures := map[netip.Addr]departure{}
	for _, departure := range leaving {
		departures[departure.IP] = departure
	}
	nodes := make([]storage.Node, len(live))
	for i, node := range live {
		departure, leaves := departures[node.IP]
		// Of two Nodes with one address, the other is what an earlier installation left.
		dead := leaves && (departure.dead || departure.node != node.Name)
		nodes[i] = storage.Node{
			Name: node.Name, IP: node.IP, Kernel: node.Kernel, Labels: node.Marks.Labels,
			Ready: node.Ready, Cordoned: node.Cordoned, Tainted: kube.Repels(node.Marks.Taints),
			Leaving: leaves, Dead: dead, Returns: departure.returns && departure.node == node.Name,
		}
		if nodes[i].Returns {
			nodes[i].Tainted = kube.Repels(runtime.Taints(s.desired, s.kubeadm, departure.Host.Host))
		}
		if host := s.hosts[node.IP]; host != nil && host.Err == nil && host.BelongsTo(s.record.ID) && s.inScope(node.IP) {
			nodes[i].Host = host
		}
	}
	slices.SortFunc(nodes, func(a, b storage.Node) int { return a.IP.Compare(b.IP) })
	return nodes
}

func (s *situation) plannedNodes(w *work) []storage.Node {
	nodes := s.storageNodes(s.nodesOnceMarked(w), w.departures())
	for _, leaving := range w.departures() {
		// Deleting a Node by hand does not take the data off its host.
		if leaving.node == "" && !leaving.returns && leaving.BelongsTo(s.record.ID) && leaving.Stage() == protocol.Joined {
			name := leaving.Facts.NodeName()
			nodes = append(nodes, storage.Node{Name: name, IP: leaving.IP, Labels: map[string]string{corev1.LabelHostname: name}, Leaving: true, Dead: true})
		}
	}
	for _, host := range w.joiners() {
		if host.Facts == nil {
			continue
		}
		name := host.Facts.NodeName()
		marks := kube.Marks{Labels: map[string]string{corev1.LabelHostname: name}, Taints: runtime.Taints(s.desired, s.kubeadm, host.Host)}.With(kube.MarksOf(host.Host))
		// A join that is taken up again may have made its Node. One that leaves first is planned as leaving.
		nodes = slices.DeleteFunc(nodes, func(node storage.Node) bool { return node.IP == host.IP && !node.Leaving })
		if i := slices.IndexFunc(nodes, func(node storage.Node) bool { return node.Name == name }); i >= 0 {
			if nodes[i].Returns {
				nodes[i].Host = host
			}
		} else {
			nodes = append(nodes, storage.Node{
				Name: name, IP: host.IP, Host: host, Kernel: host.Facts.Kernel, Labels: marks.Labels,
				Ready: true, Tainted: kube.Repels(marks.Taints), Joining: true,
			})
		}
	}
	slices.SortStableFunc(nodes, func(a, b storage.Node) int { return a.IP.Compare(b.IP) })
	return nodes
}

// nodesOnceMarked are the live nodes with the labels, taints and cordons that the work leaves them.
func (s *situation) nodesOnceMarked(w *work) []kube.Node {
	if s.live == nil {
		return nil
	}
	unmarked := map[string]*seat{}
	for _, seat := range w.unmarked {
		unmarked[seat.node.Name] = seat
	}
	admits := s.mastersTakeOver(w.departures())
	nodes := slices.Clone(s.live.Nodes)
	for i, node := range nodes {
		if seat := unmarked[node.Name]; seat != nil {
			nodes[i].Marks, nodes[i].Cordoned = node.MarksWith(kube.MarksOf(*seat.wanted)), node.Cordoned && !node.Draining
		}
		if admits && node.RepelsPods() {
			nodes[i].Marks.Taints = slices.DeleteFunc(slices.Clone(nodes[i].Marks.Taints), kube.IsMasterTaint)
		}
	}
	return nodes
}
