package checker

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/etcd"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/pki"
)

const (
	readyLimit = 5 * time.Second
	listLimit  = time.Minute
	// leaseDuration is how long Kubernetes itself trusts a kubelet's last heartbeat.
	leaseDuration = 40 * time.Second
)

// Live is the running cluster, as its API and etcd report it.
type Live struct {
	Nodes []kube.Node
	// Serving are the masters whose API server is ready.
	Serving []netip.Addr
	// APIErr is set if the Nodes could not be read.
	APIErr error
	// Members are the last known ones if EtcdErr is set, and none with an external etcd.
	Members []Member
	// EtcdErr is set if etcd has no quorum.
	EtcdErr error
	// Now is the masters' time when the Nodes were read.
	Now time.Time
	// Renewing are nodes that were seen to renew their Lease, whatever time they wrote in it.
	Renewing map[string]bool
}

// Member is an etcd member, which is healthy if it answers and follows a leader.
type Member struct {
	etcd.Member
	Healthy bool
}

// CountVoters counts the members that have a vote, and those of them that are healthy.
func CountVoters(members []Member) (voters, healthy int) {
	for _, member := range members {
		if !member.Learner {
			voters++
			if member.Healthy {
				healthy++
			}
		}
	}
	return voters, healthy
}

// Silent reports whether a node's Lease has run out.
func (l *Live) Silent(node kube.Node) bool {
	return !l.Renewing[node.Name] && l.Now.Sub(node.Heartbeat) > leaseDuration
}

// Access is how to reach a cluster's API and etcd through its masters.
type Access struct {
	Authority    *pki.Authority
	APIPort      uint16
	ExternalEtcd bool
}

// API is the API server on a master.
func (a Access) API(master *Host) (*kube.Client, error) {
	return kube.Connect(master.Conn, netip.AddrPortFrom(master.IP, a.APIPort), a.Authority)
}

// Etcd is the etcd member on a master.
func (a Access) Etcd(master *Host) (*etcd.Client, error) {
	return etcd.Connect(master.Conn, master.IP, a.Authority)
}

// ReadLive asks the given masters, all of which must be connected.
func (a Access) ReadLive(ctx context.Context, masters []*Host) *Live {
	var live Live
	var reads sync.WaitGroup
	reads.Go(func() { live.APIErr = a.readAPI(ctx, masters, &live) })
	if !a.ExternalEtcd {
		reads.Go(func() { live.Members, live.EtcdErr = a.ReadMembers(ctx, masters) })
	}
	reads.Wait()
	return &live
}

func (a Access) ready(ctx context.Context, master *Host) error {
	ctx, cancel := context.WithTimeout(ctx, readyLimit)
	defer cancel()
	api, err := a.API(master)
	if err != nil {
		return err
	}
	return api.Ready(ctx)
}

// FirstServing returns the master whose API server is the first to say that it is ready.
func (a Access) FirstServing(ctx context.Context, masters []*Host) (*Host, error) {
	return first(ctx, masters, func(ctx context.Context, master *Host) (*Host, error) { return master, a.ready(ctx, master) })
}

// first asks all the masters, and returns the first answer.
func first[Answer any](ctx context.Context, masters []*Host, ask func(context.Context, *Host) (Answer, error)) (answer Answer, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var once sync.Once
	_, err = answering(masters, func(master *Host) error {
		got, err := ask(ctx, master)
		if err == nil {
			once.Do(func() { answer = got })
			cancel()
		}
		return err
	})
	return answer, err
}

func answering(masters []*Host, ask func(*Host) error) ([]*Host, error) {
	failures := make([]error, len(masters))
	var asks sync.WaitGroup
	for i, master := range masters {
		asks.Go(func() {
			if err := ask(master); err != nil {
				failures[i] = fmt.Errorf("%s: %w", master.IP, err)
			}
		})
	}
	asks.Wait()
	var answered []*Host
	for i, master := range masters {
		if failures[i] == nil {
			answered = append(answered, master)
		}
	}
	switch {
	case len(masters) == 0:
		return nil, errors.New("no master can be reached")
	case len(answered) == 0:
		return nil, failures[0]
	}
	return answered, nil
}

func (a Access) readAPI(ctx context.Context, masters []*Host, live *Live) error {
	serving, err := answering(masters, func(master *Host) error { return a.ready(ctx, master) })
	if err != nil {
		return err
	}
	for _, master := range serving {
		live.Serving = append(live.Serving, master.IP)
	}
	return a.RefreshNodes(ctx, serving[0], live)
}

// RefreshNodes reads live's Nodes again. If that fails, they stay as they were.
func (a Access) RefreshNodes(ctx context.Context, master *Host, live *Live) error {
	api, err := a.API(master)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	now := time.Now().Add(master.Facts.ClockOffset)
	nodes, err := api.Nodes(ctx)
	if err == nil {
		live.Now, live.Nodes = now, nodes
	}
	return err
}

// ReadMembers returns etcd's members with their health. With an error, they are the last known ones.
func (a Access) ReadMembers(ctx context.Context, masters []*Host) ([]Member, error) {
	list, quorumErr := a.firstList(ctx, masters, (*etcd.Client).Members)
	if quorumErr != nil {
		list, _ = a.firstList(ctx, masters, (*etcd.Client).LastKnownMembers)
	}
	members := make([]Member, len(list))
	var probes sync.WaitGroup
	for i, member := range list {
		// A member whose host gives no SSH may still be running, so another master asks it.
		via := masters[max(0, slices.IndexFunc(masters, func(master *Host) bool { return master.IP == member.IP }))]
		probes.Go(func() {
			members[i].Member = member
			if client, err := etcd.Connect(via.Conn, member.IP, a.Authority); err == nil {
				status, err := client.Status(ctx)
				members[i].Healthy = err == nil && status.ID == member.ID
			}
		})
	}
	probes.Wait()
	slices.SortFunc(members, func(a, b Member) int { return a.IP.Compare(b.IP) })
	return members, quorumErr
}

func (a Access) firstList(ctx context.Context, masters []*Host, read func(*etcd.Client, context.Context) ([]etcd.Member, error)) ([]etcd.Member, error) {
	return first(ctx, masters, func(ctx context.Context, master *Host) ([]etcd.Member, error) {
		client, err := a.Etcd(master)
		if err != nil {
			return nil, err
		}
		return read(client, ctx)
	})
}
