package processor

import (
	"context"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Selection is the hosts that Add or Delete is aimed at. Port 0 means the login's.
type Selection struct {
	Masters, Nodes []netip.AddrPort
	// DryRun only makes the plan.
	DryRun bool
}

// Add joins hosts to a cluster. It touches no other host, except to give the workers a new master's address.
func Add(ctx context.Context, target Target, selection Selection, options Options) (*Plan, error) {
	return selection.converge(ctx, "add", target, options, (*session).addHosts)
}

// Delete drains hosts, takes them out of a cluster and cleans them. Like Add, it leaves the others alone.
func Delete(ctx context.Context, target Target, selection Selection, options Options) (*Plan, error) {
	return selection.converge(ctx, "delete", target, options, (*session).deleteHosts)
}

// hosts have no login but the port.
func (sel Selection) hosts() ([]clusterfile.Host, error) {
	var hosts []clusterfile.Host
	roles := map[netip.Addr]clusterfile.Role{}
	for i, address := range slices.Concat(sel.Masters, sel.Nodes) {
		host := clusterfile.Host{IP: address.Addr(), Role: clusterfile.Master, SSH: clusterfile.SSH{Port: address.Port()}}
		if i >= len(sel.Masters) {
			host.Role = clusterfile.Node
		}
		if role, repeated := roles[host.IP]; repeated {
			return nil, fault.BadInput("%s is given twice, as a %s and as a %s", host.IP, role, host.Role)
		}
		roles[host.IP], hosts = host.Role, append(hosts, host)
	}
	if len(hosts) == 0 {
		return nil, fault.BadInput("no host is given: use --masters or --nodes")
	}
	return hosts, nil
}

// converge applies the recorded Clusterfile as edit leaves it, to the selected hosts alone.
func (sel Selection) converge(ctx context.Context, verb string, target Target, options Options, edit func(*session, context.Context, []clusterfile.Host) error) (*Plan, error) {
	selected, err := sel.hosts()
	if err != nil {
		return nil, err
	}
	return converge(ctx, verb, intent(!sel.DryRun), target, options, func(ctx context.Context, s *session) error {
		s.only = map[netip.Addr]bool{}
		for _, host := range selected {
			s.only[host.IP] = true
		}
		if err := s.requireRecord(ctx); err != nil {
			return err
		}
		if s.record.Phase != state.Formed {
			plan := newPlan(s.record.Name)
			plan.refuse(unfinished(s.record.Phase))
			return plan.Err()
		}
		s.desired = s.recordedWithSecrets()
		if err := s.openPayload(ctx, s.desired); err != nil {
			return err
		}
		return edit(s, ctx, selected)
	})
}

// recordedWithSecrets is the recorded Clusterfile with the logins that work from this machine.
func (s *session) recordedWithSecrets() *clusterfile.Cluster {
	cluster := *s.recorded
	cluster.SSH, cluster.Warnings = s.withSharedSecrets(cluster.SSH), nil
	if s.remembered == nil {
		cluster.SSH = cluster.SSH.OverriddenBy(s.Login)
	}
	cluster.Hosts = slices.Clone(cluster.Hosts)
	for i, host := range s.recall(cluster.Hosts...) {
		cluster.Hosts[i].SSH = host.SSH
		host.Host = cluster.Hosts[i]
	}
	return &cluster
}

func (s *session) addHosts(ctx context.Context, selected []clusterfile.Host) error {
	members := rolesIn(s.desired)
	for _, host := range selected {
		if role, member := members[host.IP]; member {
			if role != host.Role {
				return fault.BadInput("%s is a %s of cluster %s; to change its role, delete it first or apply a Clusterfile", host.IP, role, s.record.Name)
			}
			continue
		}
		login := s.desired.SSH
		known := s.hosts[host.IP]
		if known != nil {
			// The file that found the cluster may list the host. Its login counts, and the selector's role.
			login, known.Role = known.SSH, host.Role
		}
		host.SSH = login.OverriddenBy(s.Login).OverriddenBy(host.SSH)
		if err := s.checkLogins([]clusterfile.Host{host}); err != nil {
			return err
		}
		s.desired.Hosts = append(s.desired.Hosts, host)
	}
	if err := checkAsFile("the cluster with these hosts", s.desired); err != nil {
		return err
	}
	return s.observe(ctx)
}

func (s *session) deleteHosts(ctx context.Context, selected []clusterfile.Host) error {
	s.desired.Hosts = slices.DeleteFunc(s.desired.Hosts, func(host clusterfile.Host) bool { return s.only[host.IP] })
	if err := s.observe(ctx); err != nil {
		return err
	}
	roles := map[netip.Addr]clusterfile.Role{}
	for _, seat := range s.seats() {
		roles[seat.IP] = seat.currentRole()
	}
	for _, host := range selected {
		role, member := roles[host.IP]
		switch {
		case member && role != host.Role:
			return fault.BadInput("%s is a %s of cluster %s, not a %s", host.IP, role, s.record.Name, host.Role)
		case member:
		case slices.Contains(s.record.Edits, state.Edit{IP: host.IP}):
			// A run that is killed at its very end must succeed when it is repeated.
			s.note("%s has already been deleted", host.IP)
		default:
			return fault.BadInput("%s is not a member of cluster %s", host.IP, s.record.Name)
		}
	}
	return nil
}
