package processor

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// situation is all that the planner knows. Its methods contact nothing and change nothing.
type situation struct {
	desired *clusterfile.Cluster
	// documents are desired's over base, and kubeadm is the first three of them.
	documents clusterfile.Kubeadm
	kubeadm   kubeadmapi.Documents
	// images, base and registry are the record's, with what the plan adds.
	images   sealos.Set
	base     *state.Base
	registry *config.Registry
	// dropped are the recorded documents that desired lacks. The record keeps them until what they describe has gone.
	dropped documents
	// only, if set, are the hosts that a command is aimed at. All others stay as they are.
	only map[netip.Addr]bool

	// record and recorded, its Clusterfile, are nil if there is no cluster yet.
	record   *state.Record
	recorded *clusterfile.Cluster
	// hosts are all that are desired, recorded or live. A desired one has its desired role.
	hosts map[netip.Addr]*checker.Host
	// live is nil until the cluster has formed.
	live   *checker.Live
	broken map[netip.Addr][]string
}

func (s *situation) inScope(ip netip.Addr) bool { return s.only == nil || s.only[ip] }

func (s *situation) sortedHosts() []*checker.Host {
	return slices.SortedFunc(maps.Values(s.hosts), byAddress)
}

// seat is everything known about one address.
type seat struct {
	*checker.Host
	wanted *clusterfile.Host
	node   *kube.Node
	member *checker.Member
	// inControlPlane is a voter, or with an external etcd a master's Node.
	inControlPlane bool
}

func (s seat) inCluster() bool { return s.node != nil || s.member != nil }

// currentRole is the role that the host has now, which may not be the one in its Host.
func (s seat) currentRole() clusterfile.Role {
	switch {
	case s.member != nil:
		return clusterfile.Master
	case s.Stage() != "":
		return clusterfile.Role(s.Facts.Record.Role)
	case s.node != nil:
		return roleOf(*s.node)
	default:
		return s.Role
	}
}

// seats are in address order.
func (s *situation) seats() []*seat {
	byIP := make(map[netip.Addr]*seat, len(s.hosts))
	seats := make([]*seat, 0, len(s.hosts))
	for _, host := range s.sortedHosts() {
		byIP[host.IP] = &seat{Host: host}
		seats = append(seats, byIP[host.IP])
	}
	for i, host := range s.desired.Hosts {
		byIP[host.IP].wanted = &s.desired.Hosts[i]
	}
	if s.live == nil {
		return seats
	}
	for i, node := range s.live.Nodes {
		// Of two Nodes with one address, the one that still reports is the host's.
		if seat := byIP[node.IP]; seat != nil && (seat.node == nil || node.Heartbeat.After(seat.node.Heartbeat)) {
			seat.node = &s.live.Nodes[i]
			seat.inControlPlane = node.Master && s.kubeadm.ExternalEtcd()
		}
	}
	for i, member := range s.live.Members {
		if seat := byIP[member.IP]; seat != nil {
			seat.member, seat.inControlPlane = &s.live.Members[i], !member.Learner
		}
	}
	return seats
}

func desiredMasters(cluster *clusterfile.Cluster) []netip.Addr {
	var masters []netip.Addr
	for _, master := range cluster.HostsWithRole(clusterfile.Master) {
		masters = append(masters, master.IP)
	}
	slices.SortFunc(masters, netip.Addr.Compare)
	return masters
}

// hostsToContact leaves out the workers that a change to other workers cannot concern,
// so that adding one costs the same in a cluster of any size.
func (s *situation) hostsToContact() []*checker.Host {
	if s.live == nil {
		return s.sortedHosts()
	}
	var concerned []*checker.Host
	for _, seat := range s.seats() {
		settled := seat.wanted != nil && seat.node != nil && seat.node.Settled && !seat.node.Draining &&
			seat.currentRole() == seat.Role && seat.inControlPlane == (seat.Role == clusterfile.Master)
		switch {
		case !s.inScope(seat.IP) || (settled && s.only == nil):
		case seat.Role == clusterfile.Master, seat.currentRole() == clusterfile.Master, seat.wanted == nil && s.only == nil:
			return s.sortedHosts()
		default:
			concerned = append(concerned, seat.Host)
		}
	}
	if s.only == nil && (len(concerned) == 0 || s.everyHostNeedsStorage() || s.hasNewImages() || !slices.Equal(s.record.Balanced, desiredMasters(s.desired))) {
		return s.sortedHosts()
	}
	return concerned
}

func setOf(addresses []netip.Addr) map[netip.Addr]bool {
	set := make(map[netip.Addr]bool, len(addresses))
	for _, ip := range addresses {
		set[ip] = true
	}
	return set
}

// rolesIn is empty for no cluster.
func rolesIn(cluster *clusterfile.Cluster) map[netip.Addr]clusterfile.Role {
	roles := map[netip.Addr]clusterfile.Role{}
	if cluster != nil {
		for _, host := range cluster.Hosts {
			roles[host.IP] = host.Role
		}
	}
	return roles
}
