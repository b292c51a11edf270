package state

import (
	"encoding/json"
	"fmt"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const (
	// RecordPath is where every master keeps the cluster's record.
	RecordPath = protocol.StateDir + "/cluster.json"
	// RecordVersion is the current format of Record.
	RecordVersion = 1
)

// Phase is where a cluster is in its life.
type Phase string

// The phases, in order.
const (
	Founding   Phase = "founding"
	Formed     Phase = "formed"
	Recovering Phase = "recovering"
	Resetting  Phase = "resetting"
)

// Record is what the live cluster cannot tell about itself. It holds no SSH secret.
// Where masters differ, the highest generation counts.
type Record struct {
	Version    int    `json:"version"`
	Generation int64  `json:"generation"`
	Name       string `json:"name"`
	// ID tells apart clusters of one name, and is etcd's cluster token.
	ID    string `json:"id"`
	Phase Phase  `json:"phase"`
	// Clusterfile holds the settings, and every host that may have something of ours on it.
	Clusterfile string `json:"clusterfile"`
	// Founders are etcd's first members, until the cluster has formed.
	Founders []Peer `json:"founders,omitempty"`
	// Images pin the cluster's payload, one for each architecture.
	Images []image.Image `json:"images"`
	// SealosImages pin all those that the cluster has had. With a rootfs among them, Images is empty.
	SealosImages sealos.Set `json:"sealosImages,omitempty"`
	// PendingImages is set while some node may lack one of them.
	PendingImages bool `json:"pendingImages,omitempty"`
	// Applications are the last run of each, the latest last.
	Applications []sealos.Run `json:"applications,omitempty"`
	// Base and Registry come from a rootfs, or from the cluster that was adopted.
	Base     *Base            `json:"base,omitempty"`
	Registry *config.Registry `json:"registry,omitempty"`
	// AltNames are in the API servers' certificates, besides the Clusterfile's.
	AltNames []string `json:"altNames,omitempty"`
	// Bundles pin the add-ons that the masters hold, one for each add-on and architecture.
	Bundles []image.Bundle `json:"bundles,omitempty"`
	// PendingAddons are those that have failed or whose documents have changed, until an apply has brought them in step.
	PendingAddons []string `json:"pendingAddons,omitempty"`
	// Balanced are the masters that the workers' balancers were last given.
	Balanced []netip.Addr `json:"balanced,omitempty"`
	// Behind are the workers that missed a change of masters, with the masters that they still have.
	Behind map[netip.Addr][]netip.Addr `json:"behind,omitempty"`
	// Fenced masters were left behind by a recovery. What their etcd says does not count.
	Fenced []netip.Addr `json:"fenced,omitempty"`
	// Edits were made by add and delete since a Clusterfile was last applied.
	Edits []Edit `json:"edits,omitempty"`
}

// Base holds the kubeadm documents that lie beneath the Clusterfile's.
type Base struct {
	Init      string `json:"init,omitempty"`
	Cluster   string `json:"cluster,omitempty"`
	Join      string `json:"join,omitempty"`
	Kubelet   string `json:"kubelet,omitempty"`
	KubeProxy string `json:"kubeProxy,omitempty"`
}

// Edit is a host that was added, or deleted, without a Clusterfile.
type Edit struct {
	IP    netip.Addr `json:"ip"`
	Added bool       `json:"added"`
}

// Peer is an etcd member as the others know it.
type Peer struct {
	Name string     `json:"name"`
	IP   netip.Addr `json:"ip"`
}

// DecodeRecord refuses a format from a later release.
func DecodeRecord(data []byte) (*Record, error) {
	var record Record
	if err := json.Unmarshal(data, &record); err != nil {
		return nil, fmt.Errorf("%s: %w", RecordPath, err)
	}
	if err := checkVersion(RecordPath, record.Version, RecordVersion); err != nil {
		return nil, err
	}
	return &record, nil
}

func checkVersion(path string, found, known int) error {
	if found != known {
		return fmt.Errorf("%s has format %d and this slipway reads format %d: use a newer slipway", path, found, known)
	}
	return nil
}

// Spec parses the recorded Clusterfile.
func (r *Record) Spec() (*clusterfile.Cluster, error) {
	return clusterfile.Parse(RecordPath, []byte(r.Clusterfile))
}

// Image returns Slipway's own for an architecture, or nil if the cluster has had no such host or runs a sealos rootfs.
func (r *Record) Image(arch string) *image.Image {
	for i := range r.Images {
		if r.Images[i].Arch == arch {
			return &r.Images[i]
		}
	}
	return nil
}
