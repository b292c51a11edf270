package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"

	"github.com/slipway-k8s/slipway/internal/etcd"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// JoinMaster uses the phases of `kubeadm init`, as founding does. `kubeadm join` cannot be
// repeated, and would have the new master's pods start with another master's address.
func (k *Kubeadm) JoinMaster(ctx context.Context, master *checker.Host, peers []*checker.Host) error {
	if k.Documents.ExternalEtcd() {
		return k.startControlPlane(ctx, master)
	}
	if err := k.joinEtcd(ctx, master, peers); err != nil {
		return errors.Join(err, k.dropLearners(ctx, peers))
	}
	if err := k.phases(ctx, master, initConfigPath, "control-plane/all"); err != nil {
		return err
	}
	return k.finishMaster(ctx, master)
}

// askEtcd tries again until do succeeds, each time with the member list that a quorum gives.
// A change whose answer was lost may have been made, so do decides from the list alone.
func (k *Kubeadm) askEtcd(peers []*checker.Host, do func(context.Context, *etcd.Client, []etcd.Member) error) func(context.Context) error {
	attempt := 0
	return func(ctx context.Context) error {
		attempt++
		client, err := k.Access.Etcd(peers[attempt%len(peers)])
		if err != nil {
			return err
		}
		members, err := client.Members(ctx)
		if err != nil {
			return err
		}
		return do(ctx, client, members)
	}
}

func memberAt(members []etcd.Member, ip netip.Addr) (etcd.Member, bool) {
	i := slices.IndexFunc(members, func(member etcd.Member) bool { return member.IP == ip })
	if i < 0 {
		return etcd.Member{}, false
	}
	return members[i], true
}

// errUnconfirmed follows a change that etcd accepted: it counts once it has been read back.
var errUnconfirmed = errors.New("the member list does not show the change yet")

func (k *Kubeadm) joinEtcd(ctx context.Context, master *checker.Host, peers []*checker.Host) error {
	var isVoter bool
	err := k.Wait.For(ctx, "etcd to drop its learners", k.askEtcd(peers, func(ctx context.Context, client *etcd.Client, members []etcd.Member) error {
		own, listed := memberAt(members, master.IP)
		isVoter = listed && !own.Learner
		return removeLearner(ctx, client, members)
	}))
	if err != nil {
		return err
	}
	if isVoter {
		return k.phases(ctx, master, initConfigPath, "kubelet-start")
	}
	// A quorum has just said that this host is no member, so its data is only an earlier attempt's.
	if err := stop(ctx, master, "etcd"); err != nil {
		return err
	}
	if err := change(ctx, master, "rm", "-rf", "--one-file-system", path.Join(k.Documents.EtcdDataDir(), "member")); err != nil {
		return err
	}
	members, err := k.addLearner(ctx, master, peers)
	if err != nil {
		return err
	}
	if err := k.writeEtcd(ctx, master, members, "existing"); err != nil {
		return err
	}
	if err := k.phases(ctx, master, initConfigPath, "kubelet-start"); err != nil {
		return err
	}
	return k.awaitFrom(ctx, master, "etcd", "its etcd member to catch up", k.askEtcd(peers, func(ctx context.Context, client *etcd.Client, members []etcd.Member) error {
		own, listed := memberAt(members, master.IP)
		switch {
		case !listed:
			return errors.New("it is not in the member list")
		case !own.Learner:
			return nil
		}
		return cmp.Or(client.Promote(ctx, own.ID), errUnconfirmed)
	}))
}

func (k *Kubeadm) addLearner(ctx context.Context, master *checker.Host, peers []*checker.Host) (all []state.Peer, err error) {
	err = k.Wait.For(ctx, "etcd to admit a learner", k.askEtcd(peers, func(ctx context.Context, client *etcd.Client, members []etcd.Member) error {
		if _, listed := memberAt(members, master.IP); !listed {
			return cmp.Or(client.AddLearner(ctx, master.IP), errUnconfirmed)
		}
		for _, member := range members {
			all = append(all, state.Peer{Name: cmp.Or(member.Name, master.Facts.NodeName()), IP: member.IP})
		}
		return nil
	}))
	return all, err
}

func removeLearner(ctx context.Context, client *etcd.Client, members []etcd.Member) error {
	for _, member := range members {
		if member.Learner {
			return cmp.Or(client.Remove(ctx, member.ID), errUnconfirmed)
		}
	}
	return nil
}

// dropLearners cleans up after a failed or cancelled join, as a learner blocks every other.
func (k *Kubeadm) dropLearners(ctx context.Context, peers []*checker.Host) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
	defer cancel()
	if err := k.Wait.For(ctx, "etcd", k.askEtcd(peers, removeLearner)); err != nil {
		return fmt.Errorf("its learner is still in etcd's member list, until the next run: %w", err)
	}
	return nil
}
