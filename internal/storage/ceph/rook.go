package ceph

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

const (
	defaultNamespace = "rook-ceph"
	defaultDataDir   = "/var/lib/rook"
	operatorName     = "rook-ceph-operator"
	toolboxName      = "rook-ceph-tools"
	// ownLabel marks the CephCluster and the toolbox that Slipway made.
	ownLabel = "slipway.io/installed"
)

// rook is an installation as it was when a plan was made. Actions read again whatever they act on.
type rook struct {
	provider
	site            *storage.Site
	namespace, name string
	// Each of these is nil if it does not exist.
	cluster           *cephCluster
	operator, toolbox *appsv1.Deployment
	// clusterCount counts the CephClusters of all namespaces.
	clusterCount int
}

// find gives the installation that the Storage document is about.
func (p provider) find(ctx context.Context, site *storage.Site) (*rook, error) {
	all, err := clusters.List(ctx, site.API, "", "")
	if err != nil {
		return nil, err
	}
	var chosen *cephCluster
	for i, cluster := range all {
		if chosen == nil || cluster.Labels[ownLabel] != "" || (chosen.Labels[ownLabel] == "" && cluster.Namespace == defaultNamespace) {
			chosen = &all[i]
		}
	}
	return p.around(ctx, site, chosen, len(all))
}

func (p provider) around(ctx context.Context, site *storage.Site, cluster *cephCluster, clusterCount int) (*rook, error) {
	deployments, err := kube.Deployments.List(ctx, site.API, "", "")
	if err != nil {
		return nil, err
	}
	r := &rook{provider: p, site: site, cluster: cluster, clusterCount: clusterCount}
	if cluster != nil {
		r.namespace, r.name = cluster.Namespace, cluster.Name
	}
	for i, deployment := range deployments {
		if deployment.Name == operatorName && (r.operator == nil || deployment.Namespace == r.namespace) {
			r.operator = &deployments[i]
		}
	}
	r.namespace = cmp.Or(r.namespace, r.operatorNamespace())
	r.name = cmp.Or(r.name, r.namespace)
	for i, deployment := range deployments {
		if deployment.Name == toolboxName && deployment.Namespace == r.namespace {
			r.toolbox = &deployments[i]
		}
	}
	return r, nil
}

func (r *rook) operatorNamespace() string {
	if r.operator == nil {
		return defaultNamespace
	}
	return r.operator.Namespace
}

// ours is a CephCluster that Slipway made, or is about to.
func (r *rook) ours() bool { return r.cluster == nil || r.cluster.Labels[ownLabel] != "" }

func (r *rook) String() string { return fmt.Sprintf("CephCluster %s/%s", r.namespace, r.name) }

func (r *rook) dataDir() string {
	if r.cluster == nil {
		return defaultDataDir
	}
	return cmp.Or(r.cluster.Spec.DataDirHostPath, defaultDataDir)
}

// edit patches the CephCluster, and starts over if somebody else wrote it meanwhile.
func (r *rook) edit(ctx context.Context, change func(live, patch *cephCluster) error) error {
	return r.site.Retry(ctx, "the CephCluster to be changed", func(ctx context.Context) error {
		live, err := r.live(ctx)
		if err != nil {
			return err
		}
		var patch cephCluster
		patch.ResourceVersion = live.ResourceVersion
		if err := change(live, &patch); err != nil {
			return err
		}
		return clusters.Patch(ctx, r.site.API, r.namespace, r.name, &patch)
	})
}

func (r *rook) live(ctx context.Context) (*cephCluster, error) {
	live, err := clusters.Get(ctx, r.site.API, r.namespace, r.name)
	if live == nil && err == nil {
		err = fmt.Errorf("there is no %s", r)
	}
	return live, err
}

// hostname is what Rook calls a node.
func hostname(node storage.Node) string { return cmp.Or(node.Labels[corev1.LabelHostname], node.Name) }

// sameHost allows for the dots that Rook turns into dashes in the CRUSH map.
func sameHost(a, b string) bool {
	return strings.ReplaceAll(a, ".", "-") == strings.ReplaceAll(b, ".", "-")
}

func isHost(node storage.Node, host string) bool {
	return sameHost(hostname(node), host) || sameHost(node.Name, host)
}

// node finds a host by any of the names that Rook and Ceph have for it. One that is no node any more reads as dead.
func (r *rook) node(host string) storage.Node {
	nodes := r.site.Where(func(node storage.Node) bool { return isHost(node, host) })
	if len(nodes) == 0 {
		return storage.Node{Name: host, Leaving: true, Dead: true}
	}
	return nodes[max(0, slices.IndexFunc(nodes, func(node storage.Node) bool { return node.Leaving }))]
}

// departing is a node that leaves while it still runs.
func departing(node storage.Node) bool { return node.Leaving && !node.Dead }

// reinstalled is a node that joins again, perhaps without its data.
func reinstalled(node storage.Node) bool { return node.Dead && node.Returns }

// foreseen is a node as it will be when monitors are moved. A plan shows a reinstalled host only as leaving.
func (r *rook) foreseen(node storage.Node) storage.Node {
	if r.site.Planned && reinstalled(node) {
		node.Leaving, node.Cordoned, node.Ready = false, false, true
	}
	return node
}

// keepsDisks is a node whose OSDs stay in Ceph.
func keepsDisks(node storage.Node) bool { return !node.Leaving || (node.Returns && !node.Dead) }

func imageOf(deployment *appsv1.Deployment) string {
	return deployment.Spec.Template.Spec.Containers[0].Image
}

func versionOf(image string) string {
	name, _, _ := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(path.Base(name), ":")
	return strings.TrimPrefix(tag, "v")
}
