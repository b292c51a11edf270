package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// findRecord looks for the cluster's newest record, and contacts every master that it names.
// It leaves s.record nil if there is none.
func (s *session) findRecord(ctx context.Context) error {
	if file := s.target.Cluster; file != nil {
		if err := errors.Join(s.checkLogins(file.Hosts), s.useSettings(file)); err != nil {
			return err
		}
		s.know(file.Hosts...)
	}
	// Each lead gives masters, and the cluster id that they must show if that is known.
	leads := []func(context.Context) ([]*checker.Host, string, error){s.givenMasters, s.mastersOfWorkers, s.rememberedMasters}
	for _, lead := range leads {
		masters, id, err := lead(ctx)
		if err != nil {
			return err
		}
		if err := s.contact(ctx, masters, true); err != nil {
			return err
		}
		if err := s.followRecords(ctx, masters, id); err != nil || s.record != nil {
			return err
		}
	}
	return nil
}

func (s *session) givenMasters(context.Context) ([]*checker.Host, string, error) {
	if file := s.target.Cluster; file != nil {
		return s.know(file.HostsWithRole(clusterfile.Master)...), "", nil
	}
	if !s.target.Master.IsValid() {
		return nil, "", nil
	}
	master := clusterfile.Host{IP: s.target.Master.Addr(), Role: clusterfile.Master, SSH: clusterfile.SSH{User: "root", Port: 22}}
	if s.remembered != nil {
		if i := slices.IndexFunc(s.remembered.Hosts, func(host clusterfile.Host) bool { return host.IP == master.IP }); i >= 0 {
			master.SSH = s.remembered.Hosts[i].SSH
		}
	}
	master.SSH = master.SSH.OverriddenBy(s.Login).OverriddenBy(clusterfile.SSH{Port: s.target.Master.Port()})
	return s.know(master), "", s.checkLogins([]clusterfile.Host{master})
}

// mastersOfWorkers finds a cluster whose Clusterfile has just replaced every master.
func (s *session) mastersOfWorkers(ctx context.Context) ([]*checker.Host, string, error) {
	file := s.target.Cluster
	if file == nil {
		return nil, "", nil
	}
	workers := s.know(file.HostsWithRole(clusterfile.Node)...)
	if err := s.contact(ctx, workers, false); err != nil {
		return nil, "", err
	}
	for _, worker := range workers {
		if worker.Stage() == "" || worker.Facts.Record.Cluster != file.Name {
			continue
		}
		addresses := worker.Facts.Balanced()
		if worker.Facts.Cluster != nil {
			addresses = append(addresses, worker.IP)
		}
		masters := make([]clusterfile.Host, len(addresses))
		for i, ip := range addresses {
			masters[i] = clusterfile.Host{IP: ip, Role: clusterfile.Master, SSH: file.SSH}
		}
		if len(masters) > 0 {
			return s.recall(masters...), worker.Facts.Record.ClusterID, nil
		}
	}
	return nil, "", nil
}

func (s *session) rememberedMasters(context.Context) ([]*checker.Host, string, error) {
	if s.remembered == nil || s.target.Master.IsValid() {
		return nil, "", nil
	}
	return s.recall(s.remembered.HostsWithRole(clusterfile.Master)...), s.rememberedID, nil
}

// followRecords goes from the masters at hand to those in their records, until no record is newer.
func (s *session) followRecords(ctx context.Context, masters []*checker.Host, id string) error {
	for {
		known := s.record
		for _, master := range masters {
			if master.Facts == nil || master.Facts.Cluster == nil {
				continue
			}
			record := master.Facts.Cluster
			if id == "" && record.Name == cmp.Or(s.target.Name, record.Name) {
				id, s.target.Name = record.ID, record.Name
			}
			if record.ID == id && (s.record == nil || record.Generation > s.record.Generation) {
				s.record = new(*record)
			}
		}
		if s.record == known {
			return nil
		}
		var err error
		if s.recorded, err = s.record.Spec(); err != nil {
			// The fault is on the masters, not in the user's input.
			return fmt.Errorf("the cluster's record: %s", err.Error())
		}
		s.images, s.base, s.registry = slices.Clone(s.record.SealosImages), s.record.Base, s.record.Registry
		if err := s.useSettings(s.recorded); err != nil {
			return err
		}
		masters = s.recall(s.recorded.HostsWithRole(clusterfile.Master)...)
		if err := s.contact(ctx, masters, true); err != nil {
			return err
		}
	}
}

// requireRecord is findRecord for a verb that has nothing to do without a cluster.
func (s *session) requireRecord(ctx context.Context) error {
	if err := s.findRecord(ctx); err != nil || s.record != nil {
		return err
	}
	plan := newPlan(s.target.Name)
	for _, host := range s.sortedHosts() {
		if host.Err != nil {
			plan.refuse(checker.ConnectionFinding(host))
		}
	}
	if err := s.checkClusterNames(); err != nil {
		return err
	}
	return cmp.Or(plan.Err(), fault.BadInput("no master holds a cluster named %q", s.target.Name))
}

// checkClusterNames catches a Clusterfile, or a name, that is meant for other hosts.
func (s *session) checkClusterNames() error {
	listed := rolesIn(s.desired)
	for _, host := range s.sortedHosts() {
		wanted := s.desired == nil || listed[host.IP] != ""
		if host.Stage() != "" && host.Facts.Record.Cluster != s.target.Name && s.inScope(host.IP) && wanted {
			return fault.BadInput("%s belongs to cluster %q, not to %q: correct the name or the address, or reset that cluster first",
				host.IP, host.Facts.Record.Cluster, s.target.Name)
		}
	}
	return nil
}

// masters are the connected hosts that the newest record lists as masters, and that hold a copy of it.
func (s *session) masters() []*checker.Host {
	var masters []*checker.Host
	for _, spec := range s.recorded.HostsWithRole(clusterfile.Master) {
		host := s.hosts[spec.IP]
		if host.BelongsTo(s.record.ID) && host.Facts.Cluster != nil && !slices.Contains(s.record.Fenced, host.IP) {
			masters = append(masters, host)
		}
	}
	slices.SortFunc(masters, byAddress)
	return masters
}

// openAccess reads the cluster's keys. A master that is leaving may have lost them, so it is asked last.
func (s *session) openAccess(ctx context.Context) error {
	s.access = checker.Access{APIPort: s.recorded.APIPort, ExternalEtcd: s.kubeadm.ExternalEtcd()}
	masters := s.masters()
	if i := slices.IndexFunc(masters, func(master *checker.Host) bool { return master.Stage() != protocol.Leaving }); i > 0 {
		masters[0], masters[i] = masters[i], masters[0]
	}
	err := errors.New("no master that holds them can be reached")
	for _, master := range masters {
		if s.access.Authority, err = pki.Read(ctx, master.Conn); err == nil {
			return nil
		}
	}
	return fmt.Errorf("reading the cluster's keys: %w", err)
}

func (s *session) connected(addresses []netip.Addr) []*checker.Host {
	var hosts []*checker.Host
	for _, ip := range addresses {
		if host := s.hosts[ip]; host.Facts != nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
