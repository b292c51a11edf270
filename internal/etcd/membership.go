package etcd

import (
	"context"
	"net/netip"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// Quorum is how many of so many voters must be up.
func Quorum(voters int) int { return voters/2 + 1 }

// AddLearner adds a member with no vote. etcd allows one, and only while every voter is up.
func (c *Client) AddLearner(ctx context.Context, ip netip.Addr) error {
	return c.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := pb.NewClusterClient(conn).MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{PeerURL(ip)}, IsLearner: true})
		return err
	})
}

// Promote gives a learner its vote. It fails until the learner has caught up.
func (c *Client) Promote(ctx context.Context, id uint64) error {
	return c.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := pb.NewClusterClient(conn).MemberPromote(ctx, &pb.MemberPromoteRequest{ID: id})
		return err
	})
}

// Remove takes a member off the list.
func (c *Client) Remove(ctx context.Context, id uint64) error {
	return c.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := pb.NewClusterClient(conn).MemberRemove(ctx, &pb.MemberRemoveRequest{ID: id})
		return err
	})
}

// MoveLeader must be asked of the leader.
func (c *Client) MoveLeader(ctx context.Context, to uint64) error {
	return c.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := pb.NewMaintenanceClient(conn).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: to})
		return err
	})
}
