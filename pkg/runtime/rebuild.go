package runtime

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/etcd"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// copyOnce never replaces a finished copy: on a second attempt the source has been changed.
const copyOnce = `[ -e "$2" ] || { rm -rf "$2.partial" && mkdir -m 700 "$2.partial" && cp -a "$1/member" "$2.partial" && sync -f "$2.partial" && mv "$2.partial" "$2"; }`

// Fence stops a master's control plane for good, and keeps its data.
func (k *Kubeadm) Fence(ctx context.Context, master *checker.Host) error {
	return stop(ctx, master, slices.Concat(apiComponents, []string{"etcd"})...)
}

// Rebuild starts etcd once with --force-new-cluster, which drops the other members, and then as usual.
func (k *Kubeadm) Rebuild(ctx context.Context, survivor *checker.Host, backupDir string) error {
	if err := k.Fence(ctx, survivor); err != nil {
		return err
	}
	if err := change(ctx, survivor, ssh.Script(copyOnce, k.Documents.EtcdDataDir(), backupDir)...); err != nil {
		return err
	}
	if err := k.startAlone(ctx, survivor, kubeadmapi.Arg{Name: "force-new-cluster", Value: "true"}); err != nil {
		return err
	}
	if err := stop(ctx, survivor, "etcd"); err != nil {
		return err
	}
	if err := k.startAlone(ctx, survivor); err != nil {
		return err
	}
	if err := k.phases(ctx, survivor, initConfigPath, "control-plane/all"); err != nil {
		return err
	}
	return k.finishMaster(ctx, survivor)
}

func (k *Kubeadm) startAlone(ctx context.Context, master *checker.Host, args ...kubeadmapi.Arg) error {
	if err := k.writeEtcd(ctx, master, []state.Peer{{Name: master.Facts.NodeName(), IP: master.IP}}, "existing", args...); err != nil {
		return err
	}
	if err := change(ctx, master, "systemctl", "start", protocol.KubeletUnit); err != nil {
		return err
	}
	return k.awaitFrom(ctx, master, "etcd", "etcd to run alone", k.askEtcd([]*checker.Host{master}, func(_ context.Context, _ *etcd.Client, members []etcd.Member) error {
		if len(members) != 1 {
			return fmt.Errorf("it has %d members", len(members))
		}
		return nil
	}))
}
