package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/etcd"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// apiComponents hold no data, so they can stop at any time.
var apiComponents = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// RemoveMaster never stops the master's etcd: that member exits by itself once it is off the list.
func (k *Kubeadm) RemoveMaster(ctx context.Context, master *checker.Host, survivors []*checker.Host) error {
	// Stopping while its etcd still works lets the API server take itself out of the kubernetes Service.
	if master.BelongsTo(k.Record.ID) {
		if err := stop(ctx, master, apiComponents...); err != nil {
			return err
		}
		if err := k.awaitWithdrawal(ctx, master, survivors[0]); err != nil {
			return err
		}
	}
	if k.Documents.ExternalEtcd() {
		return nil
	}
	return k.Wait.For(ctx, "etcd to remove its member", k.askEtcd(survivors, func(ctx context.Context, client *etcd.Client, members []etcd.Member) error {
		own, listed := memberAt(members, master.IP)
		if !listed {
			return nil
		}
		if err := k.checkQuorumWithout(ctx, master, survivors); err != nil {
			return err
		}
		if err := k.takeLeadership(ctx, client, own, survivors[0]); err != nil {
			return err
		}
		return cmp.Or(client.Remove(ctx, own.ID), errUnconfirmed)
	}))
}

func (k *Kubeadm) awaitWithdrawal(ctx context.Context, master, via *checker.Host) error {
	api, err := k.Access.API(via)
	if err != nil {
		return err
	}
	return k.Wait.For(ctx, "its API server to leave the kubernetes Service", func(ctx context.Context) error {
		endpoints, err := api.APIEndpoints(ctx)
		if slices.Contains(endpoints, master.IP.String()) {
			return errors.New("it is still an endpoint")
		}
		return err
	})
}

// checkQuorumWithout repeats the plan's check, as a member may have failed since.
func (k *Kubeadm) checkQuorumWithout(ctx context.Context, master *checker.Host, survivors []*checker.Host) error {
	members, err := k.Access.ReadMembers(ctx, survivors)
	if err != nil {
		return err
	}
	voters, healthy := checker.CountVoters(slices.DeleteFunc(members, func(member checker.Member) bool { return member.IP == master.IP }))
	if healthy < etcd.Quorum(voters) {
		return fmt.Errorf("only %d of the %d other voters are healthy, which is no quorum", healthy, voters)
	}
	return nil
}

// takeLeadership has the leaving member hand over to successor, so that no election stalls writes.
func (k *Kubeadm) takeLeadership(ctx context.Context, successor *etcd.Client, leaving etcd.Member, via *checker.Host) error {
	status, err := successor.Status(ctx)
	if err != nil || status.Leader != leaving.ID {
		return err
	}
	leader, err := etcd.Connect(via.Conn, leaving.IP, k.Access.Authority)
	if err != nil {
		return err
	}
	return leader.MoveLeader(ctx, status.ID)
}

// stopComponents stops the kubelet first: it would start them again, as it ignores a removed
// manifest until it has heard from an API server. Containers outlive containerd, so that is started.
const stopComponents = `systemctl stop kubelet || exit
! systemctl cat containerd >/dev/null 2>&1 || systemctl start containerd || exit
for name; do rm -f "` + manifestDir + `/$name.yaml" || exit; done
running=$(crictl ps --quiet --label io.kubernetes.pod.namespace=kube-system --name "^($(IFS='|'; echo "$*"))\$") || exit
[ -z "$running" ] || crictl stop --timeout=5 $running`

// stop returns once the components have exited, and leaves the kubelet stopped.
func stop(ctx context.Context, master *checker.Host, components ...string) error {
	if master.Facts.Record.ServiceDigest(protocol.KubeletUnit) == "" {
		return nil // its bootstrap never got that far
	}
	return change(ctx, master, ssh.Script(stopComponents, components...)...)
}
