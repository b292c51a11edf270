// Package etcd reads and changes etcd's membership through a master's SSH connection.
package etcd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/ssh"
)

// kubeadm's ports for etcd.
const (
	ClientPort = 2379
	PeerPort   = 2380
)

const callLimit = 5 * time.Second

// Client is one member of etcd. It makes each call once, on a connection of its own: etcd's usual
// client retries and backs off, which hides a member that is down and delays one that is back.
type Client struct {
	via *ssh.Client
	ip  netip.Addr
	tls *tls.Config
}

// Member is an entry in etcd's member list. One that has never started has no name.
type Member struct {
	ID      uint64
	Name    string
	IP      netip.Addr
	Learner bool
}

// Status is a member's view of itself.
type Status struct{ ID, Leader uint64 }

// PeerURL is the address at which the other members reach the one on ip.
func PeerURL(ip netip.Addr) string { return "https://" + netip.AddrPortFrom(ip, PeerPort).String() }

// Connect returns a client of the member on ip, as reached from the host via.
func Connect(via *ssh.Client, ip netip.Addr, authority *pki.Authority) (*Client, error) {
	operator, err := authority.Etcd.IssueOperator()
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(operator.Public, operator.Private)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority.Etcd.Public)
	return &Client{via: via, ip: ip, tls: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{certificate}}}, nil
}

func (c *Client) call(ctx context.Context, request func(context.Context, *grpc.ClientConn) error) error {
	conn, err := grpc.NewClient("passthrough:///"+netip.AddrPortFrom(c.ip, ClientPort).String(),
		grpc.WithTransportCredentials(credentials.NewTLS(c.tls)),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return c.via.DialContext(ctx, "tcp", address)
		}))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	return request(ctx, conn)
}

// Status fails for a member that is down or knows no leader.
func (c *Client) Status(ctx context.Context) (status Status, err error) {
	err = c.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		reply, err := pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
		if err != nil {
			return err
		}
		if reply.Leader == 0 {
			return errors.New("etcd has no leader")
		}
		status = Status{ID: reply.Header.MemberId, Leader: reply.Leader}
		return nil
	})
	return status, err
}

// Members is the list that a quorum agrees on.
func (c *Client) Members(ctx context.Context) ([]Member, error) { return c.members(ctx, true) }

// LastKnownMembers is this member's own copy of the list, which needs no quorum.
func (c *Client) LastKnownMembers(ctx context.Context) ([]Member, error) {
	return c.members(ctx, false)
}

func (c *Client) members(ctx context.Context, agreed bool) (members []Member, err error) {
	err = c.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		reply, err := pb.NewClusterClient(conn).MemberList(ctx, &pb.MemberListRequest{Linearizable: agreed})
		members = convert(reply.GetMembers())
		return err
	})
	return members, err
}

func convert(list []*pb.Member) []Member {
	members := make([]Member, len(list))
	for i, member := range list {
		members[i] = Member{ID: member.ID, Name: member.Name, Learner: member.IsLearner}
		for _, peerURL := range member.PeerURLs {
			if parsed, err := url.Parse(peerURL); err == nil {
				members[i].IP, _ = netip.ParseAddr(parsed.Hostname())
			}
		}
	}
	return members
}
