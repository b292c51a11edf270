package ceph

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/wait"
)

const (
	ledgerAnnotation = "slipway.io/retiring-osds"
	ledgerVersion    = 1
	// purgedKept bounds the entries of hosts that never come back.
	purgedKept = 200
)

// ledger is on the CephCluster, and is written before each change to an OSD. It tells a later
// run what to finish or undo, and Slipway's changes from the user's.
type ledger struct {
	Version int       `json:"version"`
	OSDs    []retiree `json:"osds"`
}

type retiree struct {
	ID     int    `json:"id"`
	UUID   string `json:"uuid"`
	Host   string `json:"host"`
	Device string `json:"device,omitempty"`
	// Dead means that its host was given up.
	Dead bool `json:"dead,omitempty"`
	// Out means that Slipway took it out. WasIn and Weight are from before.
	Out    bool    `json:"out,omitempty"`
	WasIn  bool    `json:"wasIn,omitempty"`
	Weight float64 `json:"weight,omitempty"`
	// Safe means that Ceph called it safe to destroy, so its disk may be wiped.
	Safe bool `json:"safe,omitempty"`
	// Purged means that only the disk is left.
	Purged bool `json:"purged,omitempty"`
}

func readLedger(cluster *cephCluster) (ledger, error) {
	l := ledger{Version: ledgerVersion}
	if cluster == nil || cluster.Annotations[ledgerAnnotation] == "" {
		return l, nil
	}
	if err := json.Unmarshal([]byte(cluster.Annotations[ledgerAnnotation]), &l); err != nil {
		return l, fmt.Errorf("the CephCluster's annotation %s: %w", ledgerAnnotation, err)
	}
	if l.Version > ledgerVersion {
		return l, fmt.Errorf("the CephCluster's annotation %s has format %d, which needs a newer slipway", ledgerAnnotation, l.Version)
	}
	return l, nil
}

// of gives a zero entry for an OSD that has none.
func (l *ledger) of(uuid string) retiree {
	if i := slices.IndexFunc(l.OSDs, func(e retiree) bool { return e.UUID == uuid }); i >= 0 {
		return l.OSDs[i]
	}
	return retiree{}
}

func (l *ledger) entry(o osd) *retiree {
	if l.of(o.UUID).UUID == "" {
		l.OSDs = append(l.OSDs, retiree{ID: o.ID, UUID: o.UUID, Host: o.host})
	}
	return &l.OSDs[slices.IndexFunc(l.OSDs, func(e retiree) bool { return e.UUID == o.UUID })]
}

func (l *ledger) forget(uuid string) {
	l.OSDs = slices.DeleteFunc(l.OSDs, func(e retiree) bool { return e.UUID == uuid })
}

func (r *rook) liveLedger(ctx context.Context) (ledger, error) {
	live, err := r.live(ctx)
	if err != nil {
		return ledger{}, err
	}
	return readLedger(live)
}

func (r *rook) record(ctx context.Context, change func(*ledger)) error {
	return r.edit(ctx, func(live, patch *cephCluster) error {
		l, err := readLedger(live)
		if err != nil {
			return wait.GiveUp(err)
		}
		change(&l)
		purged := where(l.OSDs, func(e retiree) bool { return e.Purged })
		for _, old := range purged[:max(0, len(purged)-purgedKept)] {
			l.forget(old.UUID)
		}
		text, err := json.Marshal(l)
		patch.Annotations = map[string]string{ledgerAnnotation: string(text)}
		return err
	})
}
