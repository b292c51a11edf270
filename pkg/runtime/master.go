package runtime

import (
	"context"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/etcd"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

const (
	manifestDir = "/etc/kubernetes/manifests"
	// AdminKubeconfig is where kubeadm leaves the administrator's credentials on a master.
	AdminKubeconfig = "/etc/kubernetes/admin.conf"
	// criSocketAnnotation is read by `kubeadm upgrade` before 1.34.
	criSocketAnnotation = "kubeadm.alpha.kubernetes.io/cri-socket"
)

// kubeadm stops at a file that an interrupted run left half-written, so while nothing runs
// on them they are made afresh. With an external etcd, its client certificate is the user's.
const removeUnusedCredentials = `cd /etc/kubernetes && [ ! -e manifests/etcd.yaml ] && [ ! -e manifests/kube-apiserver.yaml ] || exit 0
rm -f admin.conf super-admin.conf kubelet.conf controller-manager.conf scheduler.conf
for name; do rm -f "pki/$name.crt" "pki/$name.key"; done`

// PrepareMaster needs the cluster's authority on the host.
func (k *Kubeadm) PrepareMaster(ctx context.Context, master *checker.Host) error {
	if err := k.StoreSettings(ctx, master); err != nil {
		return err
	}
	leaves := []string{"apiserver", "apiserver-kubelet-client", "front-proxy-client"}
	if !k.Documents.ExternalEtcd() {
		leaves = append(leaves, "apiserver-etcd-client", "etcd/server", "etcd/peer", "etcd/healthcheck-client")
	}
	if err := change(ctx, master, ssh.Script(removeUnusedCredentials, leaves...)...); err != nil {
		return err
	}
	return k.phases(ctx, master, initConfigPath, "certs/all", "kubeconfig/all")
}

// FoundMaster starts etcd as one of the recorded founders, and then the rest of the control plane.
func (k *Kubeadm) FoundMaster(ctx context.Context, master *checker.Host) error {
	if !k.Documents.ExternalEtcd() {
		if err := k.writeEtcd(ctx, master, k.Record.Founders, "new"); err != nil {
			return err
		}
	}
	return k.startControlPlane(ctx, master)
}

func (k *Kubeadm) startControlPlane(ctx context.Context, master *checker.Host) error {
	if err := k.phases(ctx, master, initConfigPath, "control-plane/all", "kubelet-start"); err != nil {
		return err
	}
	return k.finishMaster(ctx, master)
}

// writeEtcd has a configuration of its own, as the member list must stay out of the one that is uploaded.
func (k *Kubeadm) writeEtcd(ctx context.Context, master *checker.Host, members []state.Peer, clusterState string, args ...kubeadmapi.Arg) error {
	peers := make([]string, len(members))
	for i, member := range members {
		peers[i] = member.Name + "=" + etcd.PeerURL(member.IP)
	}
	config, err := k.initConfig(master, append(args,
		kubeadmapi.Arg{Name: "initial-cluster", Value: strings.Join(peers, ",")},
		kubeadmapi.Arg{Name: "initial-cluster-state", Value: clusterState},
		kubeadmapi.Arg{Name: "initial-cluster-token", Value: k.Record.ID})...)
	if err != nil {
		return err
	}
	if err := (remote.Agent{Conn: master.Conn}).Write(ctx, protocol.File{Path: etcdConfigPath, Mode: 0o600, Content: config}); err != nil {
		return err
	}
	return k.phases(ctx, master, etcdConfigPath, "etcd/local")
}

// finishMaster waits for the master's own API server, and makes its Node a control-plane one.
func (k *Kubeadm) finishMaster(ctx context.Context, master *checker.Host) error {
	api, err := k.Access.API(master)
	if err != nil {
		return err
	}
	if err := k.await(ctx, master, "the API server", api.Ready); err != nil {
		return err
	}
	// This restarts the kubelet, which also ends the back-off that it built up while the API was down.
	if err := k.phases(ctx, master, initConfigPath, "kubelet-finalize/all"); err != nil {
		return err
	}
	if err := k.awaitNode(ctx, master, api); err != nil {
		return err
	}
	if err := k.phases(ctx, master, initConfigPath, "mark-control-plane"); err != nil {
		return err
	}
	return api.Annotate(ctx, master.Facts.NodeName(), criSocketAnnotation, k.distribution(master).criSocket)
}

func (k *Kubeadm) awaitNode(ctx context.Context, host *checker.Host, api *kube.Client) error {
	return k.await(ctx, host, "the node to register", func(ctx context.Context) error {
		_, err := api.Node(ctx, host.Facts.NodeName())
		return err
	})
}
