package processor

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// know makes hosts part of the situation without contacting them. The first word on an address counts.
func (s *session) know(specs ...clusterfile.Host) []*checker.Host {
	hosts := make([]*checker.Host, len(specs))
	for i, spec := range specs {
		if s.hosts[spec.IP] == nil {
			s.hosts[spec.IP] = &checker.Host{Host: spec}
		}
		hosts[i] = s.hosts[spec.IP]
	}
	return hosts
}

// forgetBystanders drops the hosts that the search for the record only passed by.
func (s *session) forgetBystanders() {
	desired, recorded := rolesIn(s.desired), rolesIn(s.recorded)
	for ip, host := range s.hosts {
		if desired[ip] == "" && recorded[ip] == "" && (s.record == nil || !host.BelongsTo(s.record.ID)) {
			delete(s.hosts, ip)
			s.bystanders = append(s.bystanders, host)
		}
	}
}

// recall is know for hosts from a record, whose logins lack the secrets that were given inline.
func (s *session) recall(specs ...clusterfile.Host) []*checker.Host {
	remembered := map[netip.Addr]clusterfile.SSH{}
	if s.remembered != nil {
		for _, host := range s.remembered.Hosts {
			remembered[host.IP] = host.SSH
		}
	}
	specs = slices.Clone(specs)
	for i, spec := range specs {
		login, found := remembered[spec.IP]
		if !found || login.User != spec.SSH.User || login.Port != spec.SSH.Port {
			login = s.withSharedSecrets(spec.SSH)
		}
		// With add and delete, a login on the command line is for the hosts that they name.
		if s.inScope(spec.IP) || s.remembered == nil {
			login = login.OverriddenBy(s.Login)
		}
		specs[i].SSH = login
	}
	return s.know(specs...)
}

// withSharedSecrets fills in from the cluster-wide login what a recorded one lacks on this machine.
func (s *session) withSharedSecrets(recorded clusterfile.SSH) clusterfile.SSH {
	source := cmp.Or(s.target.Cluster, s.remembered)
	if source == nil {
		return recorded
	}
	login := source.SSH.OverriddenBy(recorded)
	if _, err := s.loginFor(login); err != nil {
		return source.SSH.OverriddenBy(clusterfile.SSH{User: recorded.User, Port: recorded.Port})
	}
	return login
}

// withMissingSecrets completes the logins of a file that names no password or key, as one from ReadClusterfile may.
func withMissingSecrets(file *clusterfile.Cluster, given clusterfile.SSH) *clusterfile.Cluster {
	given.User, given.Port = "", 0
	complete := func(login *clusterfile.SSH) {
		if login.Password == (clusterfile.Secret{}) && login.KeyFile == "" && login.KeyData == "" {
			*login = login.OverriddenBy(given)
		}
	}
	cluster := *file
	cluster.Hosts = slices.Clone(file.Hosts)
	complete(&cluster.SSH)
	for i := range cluster.Hosts {
		complete(&cluster.Hosts[i].SSH)
	}
	return &cluster
}

func (s *session) loginFor(settings clusterfile.SSH) (*ssh.Login, error) {
	settings.Port = 0
	if login := s.logins[settings]; login != nil {
		return login, nil
	}
	login, err := ssh.NewLogin(settings)
	if err == nil {
		s.logins[settings] = login
	}
	return login, err
}

// checkLogins reads the secrets of hosts that the user has just described, before any is contacted.
func (s *session) checkLogins(hosts []clusterfile.Host) error {
	for _, host := range hosts {
		if _, err := s.loginFor(host.SSH); err != nil && !needsNoSSH(host) {
			return fault.BadInput("the login of %s: %w", host.IP, err)
		}
	}
	return nil
}

func uncontacted(host *checker.Host) bool { return host.Facts == nil && host.Err == nil }

// contact reads the hosts that have not been read. One that fails has its Err set.
// Masters are locked first, so that what is read there stays true.
func (s *session) contact(ctx context.Context, hosts []*checker.Host, areMasters bool) error {
	fresh := slices.DeleteFunc(slices.Clone(hosts), func(host *checker.Host) bool { return !uncontacted(host) })
	logins := map[*checker.Host]*ssh.Login{}
	for _, host := range fresh {
		login, err := s.loginFor(host.SSH)
		if logins[host] = login; err != nil && !needsNoSSH(host.Host) {
			host.Err = errors.Join(ssh.ErrLogin, err)
		}
		if slices.Contains(s.AcceptHostKeys, host.IP) {
			s.dialer.KnownHosts.AcceptNewKey(host.Endpoint())
		}
	}
	onEach(fresh, func(host *checker.Host) {
		if needsNoSSH(host.Host) {
			host.Conn = s.dialer.Local()
			return
		}
		host.Conn, host.Err = s.dialer.Connect(ctx, host.Endpoint(), logins[host])
	})
	if areMasters && s.lock != nil {
		if err := s.lockMasters(ctx, hosts); err != nil {
			return err
		}
	}
	onEach(fresh, func(host *checker.Host) { host.Err = s.gather(ctx, host) })
	return context.Cause(ctx)
}

func (s *session) gather(ctx context.Context, host *checker.Host) (err error) {
	host.Facts, err = checker.Gather(ctx, host.Conn, s.kubeadm.EtcdDataDir(), s.lock != nil)
	return err
}

func (s *session) lockMasters(ctx context.Context, masters []*checker.Host) error {
	for _, master := range slices.SortedFunc(slices.Values(masters), byAddress) {
		if master.Err != nil || s.locked[master.IP] {
			continue
		}
		err := s.lock.Take(ctx, master.Conn)
		if errors.Is(err, ErrRefused) {
			return err
		}
		if s.locked[master.IP] = err == nil; err != nil {
			master.Facts, master.Err = nil, err
		}
	}
	return nil
}

func byAddress(a, b *checker.Host) int { return a.IP.Compare(b.IP) }

// onEach passes over the hosts that have failed.
func onEach(hosts []*checker.Host, do func(*checker.Host)) {
	var group errgroup.Group
	group.SetLimit(hostsAtOnce)
	for _, host := range hosts {
		if host.Err == nil {
			group.Go(func() error {
				do(host)
				return nil
			})
		}
	}
	_ = group.Wait()
}
