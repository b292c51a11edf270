// Package runtime puts the Kubernetes distribution behind an interface. kubeadm implements it.
package runtime

import (
	"context"

	"github.com/slipway-k8s/slipway/pkg/checker"
)

// Runtime makes nodes of bootstrapped hosts. Each method may be interrupted, and called again.
// Where one takes via, that is a master whose API server is ready.
type Runtime interface {
	// PrepareMaster does what needs no other host: certificates and kubeconfigs.
	PrepareMaster(ctx context.Context, master *checker.Host) error
	// StoreSettings gives a master, which need not have been prepared, the settings that later steps need there.
	StoreSettings(ctx context.Context, master *checker.Host) error
	// AddNames returns once a master's API server has the record's AltNames in its certificate.
	AddNames(ctx context.Context, master *checker.Host) error
	// FoundMaster starts one of the founders. It returns once most of them run.
	FoundMaster(ctx context.Context, master *checker.Host) error
	// Configure installs what the cluster needs once, through one founder.
	Configure(ctx context.Context, via *checker.Host) error
	// JoinWorker adds a worker, which reaches the API through its VIP.
	JoinWorker(ctx context.Context, worker, via *checker.Host) error
	// JoinMaster adds a prepared master to a formed cluster, whose other masters are peers. One joins at a time.
	JoinMaster(ctx context.Context, master *checker.Host, peers []*checker.Host) error
	// AwaitReady returns once the host's node can run pods.
	AwaitReady(ctx context.Context, host, via *checker.Host) error
	// AwaitDNS returns once the cluster's DNS is up, if it has one that can be.
	AwaitDNS(ctx context.Context, via *checker.Host) error
	// RemoveMaster takes a master, dead or alive, out of the control plane. One leaves at a time.
	RemoveMaster(ctx context.Context, master *checker.Host, survivors []*checker.Host) error
	// Rebuild makes a survivor the whole control plane, after copying its data to backupDir.
	Rebuild(ctx context.Context, survivor *checker.Host, backupDir string) error
	// Fence stops a master's control plane for good, and keeps its data.
	Fence(ctx context.Context, master *checker.Host) error
}
