package ceph

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
)

const erasureCoded = 3

// osdMap is `ceph osd dump`, with each OSD's place from `ceph osd tree`.
type osdMap struct {
	NearFull float64 `json:"nearfull_ratio"`
	Pools    []pool
	OSDs     []osd
	tree     []treeItem
}

type pool struct {
	ID         int    `json:"pool"`
	Name       string `json:"pool_name"`
	Type, Size int
	MinSize    int `json:"min_size"`
	Rule       int `json:"crush_rule"`
}

// osd is known by its UUID, as Ceph gives a purged one's ID to the next.
type osd struct {
	ID     int `json:"osd"`
	UUID   string
	Up, In int
	UpFrom int `json:"up_from"`

	// host is empty for an OSD that is tied to no node, such as one on a cloud volume.
	host, class string
	weight      float64
	// above are the buckets that hold it, nearest first.
	above []treeItem
}

type treeItem struct {
	ID         int
	Name, Type string
	Children   []int
	Class      string  `json:"device_class"`
	Weight     float64 `json:"crush_weight"`
}

func (o osd) String() string { return fmt.Sprint("osd.", o.ID) }
func (o osd) up() bool       { return o.Up == 1 }
func (o osd) serves() bool   { return o.up() && o.In == 1 && o.weight > 0 }

// bucket names the bucket of a type that holds the OSD, or is empty.
func (o osd) bucket(kind string) string {
	if kind == "osd" {
		return o.String()
	}
	if i := slices.IndexFunc(o.above, func(item treeItem) bool { return item.Type == kind }); i >= 0 {
		return o.above[i].Name
	}
	return ""
}

func names(osds []osd) string { return strings.Join(each(osds, osd.String), ", ") }

func among(osds []osd, id int) bool {
	return slices.ContainsFunc(osds, func(o osd) bool { return o.ID == id })
}

// current gives those of the OSDs that still exist, as they are now.
func (m *osdMap) current(osds []osd) []osd {
	return where(m.OSDs, func(o osd) bool {
		return slices.ContainsFunc(osds, func(other osd) bool { return other.UUID == o.UUID })
	})
}

func (m *osdMap) find(uuid string) (osd, bool) {
	if i := slices.IndexFunc(m.OSDs, func(o osd) bool { return o.UUID == uuid }); i >= 0 {
		return m.OSDs[i], true
	}
	return osd{}, false
}

func (m *osdMap) on(host string) []osd {
	return where(m.OSDs, func(o osd) bool { return sameHost(o.host, host) })
}

func (r *rook) readMap(ctx context.Context) (*osdMap, error) {
	m, err := ask[osdMap](ctx, r, "osd", "dump")
	if err != nil {
		return nil, err
	}
	tree, err := ask[struct{ Nodes []treeItem }](ctx, r, "osd", "tree")
	if err != nil {
		return nil, err
	}
	deployments, err := r.osdDeployments(ctx)
	if err != nil {
		return nil, err
	}
	m.tree = tree.Nodes
	items, parents, hosts := map[int]treeItem{}, map[int]treeItem{}, map[string]string{}
	for _, item := range m.tree {
		items[item.ID] = item
		for _, child := range item.Children {
			parents[child] = item
		}
	}
	for _, deployment := range deployments {
		hosts[deployment.Labels[osdIDLabel]] = pinnedTo(deployment)
	}
	for i := range m.OSDs {
		o := &m.OSDs[i]
		o.class, o.weight = items[o.ID].Class, items[o.ID].Weight
		for parent, ok := parents[o.ID]; ok; parent, ok = parents[parent.ID] {
			o.above = append(o.above, parent)
		}
		host, deployed := hosts[strconv.Itoa(o.ID)]
		if o.host = host; !deployed {
			o.host = o.bucket("host")
		}
	}
	return &m, nil
}

// awaitMap is readMap for actions, which can wait.
func (r *rook) awaitMap(ctx context.Context) (m *osdMap, err error) {
	err = r.site.Wait.For(ctx, "Ceph", func(ctx context.Context) (err error) {
		m, err = r.readMap(ctx)
		return err
	})
	return m, err
}

const osdIDLabel = "ceph-osd-id"

func osdDeployment(id int) string { return fmt.Sprint("rook-ceph-osd-", id) }

func (r *rook) osdDeployments(ctx context.Context) ([]appsv1.Deployment, error) {
	return kube.Deployments.List(ctx, r.site.API, r.namespace, "app=rook-ceph-osd")
}

func pinnedTo(deployment appsv1.Deployment) string {
	return deployment.Spec.Template.Spec.NodeSelector[corev1.LabelHostname]
}

// kept are the OSDs whose hosts stay.
func (r *rook) kept(m *osdMap) []osd {
	return where(m.OSDs, func(o osd) bool { return o.host == "" || keepsDisks(r.node(o.host)) })
}

// hostsOf gives each host of these OSDs once.
func (r *rook) hostsOf(osds []osd) []string {
	hosts := each(osds, func(o osd) string { return cmp.Or(r.node(o.host).Name, o.bucket("host")) })
	return distinct(where(hosts, func(host string) bool { return host != "" }))
}

func distinct(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
