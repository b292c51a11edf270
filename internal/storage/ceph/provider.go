// Package ceph is the storage provider that runs Ceph through Rook.
//
// Helm installs only the operator and the CSI drivers. The CephCluster and the pools are objects
// of Slipway's own, so scaling needs no chart, and no Helm operation can delete them.
package ceph

import (
	"context"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// The classes' names differ from those of Rook's chart, which an adopted cluster is likely to have.
const (
	// Class is the StorageClass of block volumes.
	Class           = "slipway-ceph-block"
	filesystemClass = "slipway-ceph-filesystem"
)

type provider struct {
	spec *clusterfile.Storage
	// onHost runs a command as root on a node that has a Host.
	onHost func(ctx context.Context, node storage.Node, args ...string) ([]byte, error)
}

// New takes a nil spec if only Evacuate will be called.
func New(spec *clusterfile.Storage) storage.Provider {
	return provider{spec, func(ctx context.Context, node storage.Node, args ...string) ([]byte, error) {
		return node.Host.Conn.Output(ctx, args...)
	}}
}

func (provider) Name() string { return string(clusterfile.ProviderCeph) }

// named gives the devices that the Clusterfile names on a node.
func (p provider) named(node storage.Node) (devices []string) {
	if p.spec == nil {
		return nil
	}
	for _, disk := range p.spec.Ceph.Disks {
		if disk.Host == node.IP {
			devices = append(devices, disk.Device)
		}
	}
	return devices
}

func act(plan *storage.Plan, node storage.Node, do func(context.Context) error, detail string, args ...any) {
	plan.Actions = append(plan.Actions, storage.Action{Detail: fmt.Sprintf(detail, args...), Host: node.IP, Do: do})
}

func obstruct(plan *storage.Plan, check, remedy, problem string, args ...any) {
	plan.Obstacles = append(plan.Obstacles, storage.Obstacle{Check: check, Problem: fmt.Sprintf(problem, args...), Remedy: remedy})
}

func where[T any](items []T, holds func(T) bool) (found []T) {
	for _, item := range items {
		if holds(item) {
			found = append(found, item)
		}
	}
	return found
}

func each[T, U any](items []T, take func(T) U) (taken []U) {
	for _, item := range items {
		taken = append(taken, take(item))
	}
	return taken
}
