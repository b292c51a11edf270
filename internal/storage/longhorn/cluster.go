package longhorn

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// cluster is one reading of Longhorn. Before an installation it is empty, and says where Longhorn will be.
type cluster struct {
	*storage.Site
	manager   *manager
	namespace string

	kubeNodes []corev1.Node
	nodes     []node
	engines   []engine
	settings  []setting
	// holdings are in order of size, largest first.
	holdings []holding
}

func readCluster(ctx context.Context, site *storage.Site) (*cluster, error) {
	found, err := findManager(ctx, site)
	if err != nil {
		return nil, err
	}
	return readInstalled(ctx, site, found)
}

func (c *cluster) again(ctx context.Context) (*cluster, error) {
	return readInstalled(ctx, c.Site, c.manager)
}

func readInstalled(ctx context.Context, site *storage.Site, found *manager) (*cluster, error) {
	c := &cluster{Site: site, manager: found, namespace: found.namespace()}
	if found == nil {
		return c, nil
	}
	if err := c.read(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *cluster) read(ctx context.Context) error {
	var allVolumes []volume
	var allReplicas []replica
	var persistent []corev1.PersistentVolume
	group, ctx := errgroup.WithContext(ctx)
	group.Go(list(ctx, c.Site, kube.NodeObjects, "", &c.kubeNodes))
	group.Go(list(ctx, c.Site, kube.Volumes, "", &persistent))
	group.Go(list(ctx, c.Site, nodes, c.namespace, &c.nodes))
	group.Go(list(ctx, c.Site, engines, c.namespace, &c.engines))
	group.Go(list(ctx, c.Site, settings, c.namespace, &c.settings))
	group.Go(list(ctx, c.Site, volumes, c.namespace, &allVolumes))
	group.Go(list(ctx, c.Site, replicas, c.namespace, &allReplicas))
	if err := group.Wait(); err != nil {
		return err
	}
	c.holdings = join(allVolumes, allReplicas, persistent)
	slices.SortStableFunc(c.holdings, func(a, b holding) int { return cmp.Compare(b.Spec.Size, a.Spec.Size) })
	return nil
}

func list[T any](ctx context.Context, site *storage.Site, kind kube.Kind[T], namespace string, into *[]T) func() error {
	return func() (err error) {
		*into, err = kind.List(ctx, site.API, namespace, "")
		return err
	}
}

func first[T any](items []T, wanted func(T) bool) *T {
	if i := slices.IndexFunc(items, wanted); i >= 0 {
		return &items[i]
	}
	return nil
}

func (c *cluster) node(name string) *node {
	return first(c.nodes, func(other node) bool { return other.Name == name })
}

func (c *cluster) kubeNode(name string) *corev1.Node {
	return first(c.kubeNodes, func(other corev1.Node) bool { return other.Name == name })
}

// setting is empty if Longhorn has not created it yet.
func (c *cluster) setting(name string) string {
	if found := first(c.settings, func(other setting) bool { return other.Name == name }); found != nil {
		return found.Value
	}
	return ""
}

// member finds the node that has a name now, and not one that will take the name over.
func (c *cluster) member(name string) *storage.Node {
	return first(c.Nodes, func(other storage.Node) bool { return other.Name == name && !other.Joining })
}

func (c *cluster) leaves(name string) bool { return c.member(name) != nil && c.member(name).Leaving }

// lost is a node whose replicas will never be read again. Longhorn evicts nothing from one that is not Ready.
func (c *cluster) lost(name string) bool {
	return c.kubeNode(name) == nil || (c.leaves(name) && (c.member(name).Dead || !c.member(name).Ready))
}

// serves is a node that stays, and whose replicas can be read now.
func (c *cluster) serves(name string) bool {
	member := c.member(name)
	return member != nil && member.Ready && !member.Leaving
}

// readable is a node whose copies count. A detached volume's replica reads as healthy on a node that is down or wiped too.
func (c *cluster) readable(name string) bool {
	record := c.node(name)
	return (c.serves(name) || c.empties(name)) && (record == nil || !record.reinstalled())
}

// down is a node that stays, and whose copies may count again.
func (c *cluster) down(name string) bool {
	return c.member(name) != nil && !c.leaves(name) && !c.serves(name)
}

// eligible are the nodes that stay and are meant for Longhorn, even if they are down or cordoned now.
// In a plan, a reinstalled host is among them as the new node that it will be.
func (c *cluster) eligible() (found []storage.Node) {
	for _, node := range c.Nodes {
		if c.Planned && node.Dead && node.Returns {
			node = storage.Node{Name: node.Name, IP: node.IP, Labels: node.Labels, Tainted: node.Tainted, Ready: true, Joining: true}
		}
		var taints []corev1.Taint
		if object := c.kubeNode(node.Name); object != nil && !node.Joining {
			taints = object.Spec.Taints
		}
		if !node.Leaving && c.manager.runsOn(node, taints) {
			found = append(found, node)
		}
	}
	return found
}
