package ceph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

const (
	mostCopies     = 3
	blockPool      = "slipway-block"
	filesystem     = "slipway-fs"
	filesystemData = filesystem + "-data0"
	// managerPool is Ceph's own. At its default size of 3 it would keep the third host from ever emptying.
	managerPool = ".mgr"
)

// part is one of the objects that make Slipway's pools.
type part struct {
	kind   kube.Kind[resource]
	object resource
}

func (p part) String() string { return p.kind.Name + " " + p.object.Name }

func (r *rook) parts(size int) []part {
	object := func(name string, spec resourceSpec) resource {
		return resource{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: name}, Spec: spec}
	}
	copies := func(name string) poolSpec { return poolSpec{name, "host", replicated{size}} }
	apart := &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
		Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{
			TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"rook_file_system": filesystem}},
		},
	}}}
	parts := []part{
		{blockPools, object(blockPool, resourceSpec{poolSpec: copies("")})},
		{filesystems, object(filesystem, resourceSpec{
			MetadataPool: copies(""), DataPools: []poolSpec{copies("data0")}, PreserveFilesystemOnDelete: new(true),
			MetadataServer: metadataServer{ActiveCount: 1, ActiveStandby: true, Placement: placement{PodAntiAffinity: apart}},
		})},
		{subvolumeGroups, object(filesystem+"-csi", resourceSpec{poolSpec: poolSpec{Name: "csi"}, FilesystemName: filesystem})},
	}
	if r.ours() {
		parts = append(parts, part{blockPools, object("builtin-mgr", resourceSpec{poolSpec: copies(managerPool)})})
	}
	return parts
}

func (r *rook) ownsPool(p pool) bool {
	return slices.Contains([]string{blockPool, filesystem + "-metadata", filesystemData}, p.Name) || (p.Name == managerPool && r.ours())
}

// poolSizes gives the sizes that Slipway's pools have, in their objects and in Ceph, smallest first.
func (r *rook) poolSizes(ctx context.Context, m *osdMap) (sizes []int, err error) {
	for _, p := range r.parts(0) {
		live, err := p.kind.Get(ctx, r.site.API, r.namespace, p.object.Name)
		if err != nil {
			return nil, err
		}
		if live != nil {
			for _, spec := range append(live.Spec.DataPools, live.Spec.poolSpec, live.Spec.MetadataPool) {
				sizes = append(sizes, spec.Replicated.Size)
			}
		}
	}
	if m != nil {
		sizes = append(sizes, each(where(m.Pools, r.ownsPool), func(p pool) int { return p.Size })...)
	}
	return slices.Sorted(slices.Values(where(sizes, func(size int) bool { return size > 0 }))), nil
}

// planResize returns whether the size changes.
func (r *rook) planResize(plan *storage.Plan, sizes []int, size int) bool {
	if len(sizes) == 0 || (sizes[0] == size && slices.Max(sizes) == size) {
		return false
	}
	verb, from := "raise", sizes[0]
	if slices.Max(sizes) > size {
		verb, from = "lower", slices.Max(sizes)
	}
	plan.Actions = append(plan.Actions, storage.Action{
		Detail: fmt.Sprintf("%s the copies in Slipway's Ceph pools from %d to %d", verb, from, size),
		Do:     func(ctx context.Context) error { return r.resize(ctx, size) },
		Manifest: func(context.Context) (string, error) {
			var err error
			return strings.Join(each(r.parts(size), func(p part) string {
				text, failure := p.kind.Manifest(&p.object)
				err = errors.Join(err, failure)
				return text
			}), "---\n"), err
		},
	})
	return true
}

// resize tells Ceph too, as Rook changes no pool while Ceph's health is in error.
func (r *rook) resize(ctx context.Context, size int) error {
	for _, p := range r.parts(size) {
		live, err := p.kind.Get(ctx, r.site.API, r.namespace, p.object.Name)
		if live != nil {
			err = p.kind.Apply(ctx, r.site.API, &p.object)
		}
		if err != nil {
			return err
		}
	}
	if r.toolbox == nil {
		return nil
	}
	return r.site.Wait.For(ctx, "the pools' size", func(ctx context.Context) error {
		m, err := r.readMap(ctx)
		if err != nil {
			return err
		}
		for _, p := range where(m.Pools, func(p pool) bool { return r.ownsPool(p) && p.Size != size }) {
			if _, err = r.ceph(ctx, "osd", "pool", "set", p.Name, "size", strconv.Itoa(size), "--yes-i-really-mean-it"); err != nil {
				return err
			}
			err = fmt.Errorf("pool %s has size %d", p.Name, p.Size)
		}
		return err
	})
}

func (r *rook) planPools(ctx context.Context, plan *storage.Plan, sizes []int, size int) error {
	resized, due := r.planResize(plan, sizes, size), false
	for _, p := range r.parts(size) {
		live, err := p.kind.Get(ctx, r.site.API, r.namespace, p.object.Name)
		switch {
		case err != nil:
		case live == nil:
			err = storage.Ensure(ctx, r.site, plan, p.kind, &p.object, "create %s", p)
		case !resized:
			err = storage.Ensure(ctx, r.site, plan, p.kind, &p.object, "update %s", p)
		}
		if err != nil {
			return err
		}
		due = due || live == nil || live.Status.Phase != "Ready"
	}
	if due {
		plan.Act(func(ctx context.Context) error { return r.site.Wait.For(ctx, "Ceph's pools", r.poolsReady) }, "wait for the pools to be ready")
	}
	return nil
}

func (r *rook) poolsReady(ctx context.Context) error {
	for _, p := range r.parts(0) {
		live, err := p.kind.Get(ctx, r.site.API, r.namespace, p.object.Name)
		switch {
		case err != nil:
			return err
		case live == nil:
			return fmt.Errorf("there is no %s", p)
		case live.Status.Phase != "Ready":
			return fmt.Errorf("%s is not ready, but %q%s", p, live.Status.Phase, r.trouble(ctx))
		}
	}
	return nil
}

func warnOfCopies(size int) (warnings []string) {
	switch size {
	case 1:
		warnings = append(warnings, "Ceph has disks on one host, and keeps one copy: it is not highly available, and a failed disk loses data")
	case 2:
		warnings = append(warnings, "Ceph has disks on two hosts, and keeps two copies: while one host is down there is no spare copy")
	}
	return warnings
}
