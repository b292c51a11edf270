package processor

import (
	"context"
	"slices"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// installation is what Run asks of a cluster that exists. It is zero in any other call.
type installation struct {
	Images, Command []string
	Force           bool
}

// Run is Apply if there is no cluster of that name. Otherwise it adds wanted's images, Configs and hosts to that
// cluster, and removes nothing. wanted's GivenEnv then counts for those images alone.
// With no hosts in wanted, the home must know the cluster.
// With force, the patches and applications among them that have run before run again.
func Run(ctx context.Context, wanted *clusterfile.Cluster, force bool, options Options) (*Plan, error) {
	target := Target{Cluster: wanted}
	if len(wanted.Hosts) == 0 {
		target = Target{Name: wanted.Name}
	}
	return converge(ctx, "run", toChange, target, options, func(ctx context.Context, s *session) error {
		if err := s.findRecord(ctx); err != nil {
			return err
		}
		sameName := func(a, b clusterfile.Image) bool { return a.Name == b.Name }
		if s.record == nil && s.target.Cluster == nil && slices.EqualFunc(s.remembered.Images, wanted.Images, sameName) {
			// This call was interrupted before any master had the record.
			s.target.Cluster = s.remembered
			s.target.Cluster.GivenEnv = wanted.GivenEnv
		}
		if s.target.Cluster != nil && (s.record == nil || s.record.Phase == state.Founding) {
			return desireFile(ctx, s)
		}
		if err := s.requireRecord(ctx); err != nil {
			return err
		}
		return s.desireInstalled(ctx, wanted, force)
	})
}

func (s *session) desireInstalled(ctx context.Context, wanted *clusterfile.Cluster, force bool) error {
	s.installation = installation{Command: wanted.Command, Force: force}
	s.desired = s.recordedWithSecrets()
	s.desired.Images, s.desired.GivenEnv = slices.Clone(s.desired.Images), wanted.GivenEnv
	for _, entry := range wanted.Images {
		s.installation.Images = append(s.installation.Images, entry.Name)
		if !slices.ContainsFunc(s.desired.Images, func(has clusterfile.Image) bool { return has.Name == entry.Name }) {
			s.desired.Images = append(s.desired.Images, entry)
		} else if !force && s.lastRun(entry.Name).Name != "" {
			s.note("%s has run before; --force runs it again", entry.Name)
		}
	}
	s.desired.Configs = slices.Clone(s.desired.Configs)
	for _, config := range wanted.Configs {
		s.desired.Configs = config.AddedTo(s.desired.Configs)
	}
	for _, document := range kubeadmDocuments(&s.desired.Kubeadm, &wanted.Kubeadm) {
		if *document.recorded != nil {
			*document.wanted = *document.recorded
		}
	}
	if err := s.openPayload(ctx, s.desired); err != nil {
		return err
	}
	if s.target.Cluster == nil {
		return s.observe(ctx)
	}
	return s.addHosts(ctx, s.target.Cluster.Hosts)
}

// Generate returns the cluster with the defaults of its Kubernetes image spelt out, for hosts of one architecture.
// It may pull that image, and contacts no host.
func Generate(ctx context.Context, cluster *clusterfile.Cluster, arch string, options Options) (generated *clusterfile.Cluster, err error) {
	err = inSession(ctx, "gen", toRead, Target{Cluster: cluster}, options, func(ctx context.Context, s *session) error {
		spelt := *cluster
		spelt.Env, spelt.GivenEnv = slices.Concat(cluster.GivenEnv, cluster.Env), nil
		cluster, first := &spelt, spelt
		first.Images = cluster.Images[:1]
		if generated = cluster; first.Images[0].IsOwn() {
			return nil
		}
		if err := s.openPayload(ctx, &first); err != nil {
			return err
		}
		s.desired = cluster
		s.know(cluster.Hosts...)
		s.hosts[cluster.HostsWithRole(clusterfile.Master)[0].IP].Facts = &checker.Facts{Arch: arch}
		if err := s.resolveFor(ctx, s.readHosts(), first.Images[0], nil); err != nil {
			return err
		}
		if !s.images.HasRootfs() {
			return fault.BadInput("the first image must bring Kubernetes, and %s is no rootfs", first.Images[0].Name)
		}
		err := s.readFoundation(ctx)
		generated = s.desired
		generated.Kubeadm = s.documents
		return err
	})
	return generated, err
}
