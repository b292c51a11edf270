package processor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Status is how a cluster is now.
type Status struct {
	Cluster string `json:"cluster"`
	Image   string `json:"image"`
	// Healthy means that there are no Problems.
	Healthy  bool     `json:"healthy"`
	Problems []string `json:"problems"`
	// Warnings are about storage that works, but with less protection than it could have.
	Warnings []string     `json:"warnings"`
	Hosts    []HostStatus `json:"hosts"`
	// EtcdMembers are names. They are the last known ones if etcd has no quorum.
	EtcdMembers []string `json:"etcdMembers"`
	// Storage is nil for a cluster with no storage provider.
	Storage   *StorageStatus   `json:"storage"`
	Databases []DatabaseStatus `json:"databases"`
}

// HostStatus is one host. Name and Version are empty if it has no Node.
type HostStatus struct {
	Address string           `json:"address"`
	Name    string           `json:"name"`
	Role    clusterfile.Role `json:"role"`
	Ready   bool             `json:"ready"`
	Version string           `json:"version"`
}

// ReadStatus asks only the masters. A cluster that is unwell is a result, not an error.
func ReadStatus(ctx context.Context, target Target, options Options) (status *Status, err error) {
	err = inSession(ctx, "status", toRead, target, options, func(ctx context.Context, s *session) error {
		if err := s.requireRecord(ctx); err != nil {
			return err
		}
		s.desired = s.recorded
		s.forgetBystanders()
		s.recall(s.recorded.Hosts...)
		if err := s.openAccess(ctx); err != nil {
			return err
		}
		s.live = s.access.ReadLive(ctx, s.masters())
		s.knowLiveHosts()
		status = s.status()
		s.addStorageStatus(ctx, status)
		return context.Cause(ctx)
	})
	return status, err
}

func (s *situation) status() *Status {
	status := &Status{Cluster: s.record.Name, Image: s.kubernetesImage(s.recorded), Problems: []string{}, Warnings: []string{}, EtcdMembers: []string{}, Databases: []DatabaseStatus{}}
	report := func(finding checker.Finding) {
		status.Problems = append(status.Problems, finding.Problem+"; "+finding.Remedy)
	}
	readable := s.live.APIErr == nil && s.live.EtcdErr == nil
	if s.record.Phase != state.Formed {
		report(unfinished(s.record.Phase))
	} else if !readable {
		report(s.outage())
	}
	for _, member := range s.live.Members {
		status.EtcdMembers = append(status.EtcdMembers, cmp.Or(member.Name, member.IP.String()))
	}
	for _, seat := range s.seats() {
		host := HostStatus{Address: seat.IP.String(), Role: seat.currentRole()}
		if seat.node != nil {
			host.Name, host.Version = seat.node.Name, seat.node.Version
		}
		trouble := s.trouble(seat)
		host.Ready = trouble == ""
		if trouble != "" && (readable || seat.Err != nil) {
			status.Problems = append(status.Problems, fmt.Sprintf("%s: %s", seat.IP, trouble))
		}
		status.Hosts = append(status.Hosts, host)
	}
	status.Healthy = len(status.Problems) == 0
	return status
}

func (s *situation) trouble(seat *seat) string {
	master := seat.currentRole() == clusterfile.Master
	switch {
	case seat.Err != nil:
		return seat.Err.Error()
	case seat.node == nil:
		return "it has no Node"
	case s.live.Silent(*seat.node):
		return "its kubelet has stopped reporting"
	case !seat.node.Ready:
		return "its Node is not Ready: " + seat.node.Trouble
	case master && !seat.inControlPlane:
		return "it has no vote in etcd"
	case seat.member != nil && !seat.member.Healthy:
		return "its etcd member is down"
	case master && !slices.Contains(s.live.Serving, seat.IP):
		return "its API server is not ready"
	default:
		return ""
	}
}

// ReadClusterfile returns the recorded state of a cluster, which has no inline SSH secrets.
func ReadClusterfile(ctx context.Context, target Target, options Options) (cluster *clusterfile.Cluster, err error) {
	err = inSession(ctx, "clusterfile", toRead, target, options, func(ctx context.Context, s *session) error {
		err := s.requireRecord(ctx)
		cluster = s.recorded
		return err
	})
	return cluster, err
}
