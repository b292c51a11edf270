package processor

import (
	"context"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/pkg/bootstrap"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
	"github.com/slipway-k8s/slipway/pkg/runtime"
)

func (s *session) setup() bootstrap.Setup {
	return bootstrap.Setup{
		Cluster: s.desired, Kubeadm: s.kubeadm, Record: s.record, Authority: s.access.Authority,
		ReadFiles: s.readFiles, Wait: s.waitLimit(), ScriptLimit: s.commandLimit().Duration,
	}
}

func (s *session) runtime(kernels ...*checker.Facts) runtime.Runtime {
	cluster := *s.desired
	cluster.Kubeadm = s.documents
	return &runtime.Kubeadm{Cluster: &cluster, Documents: s.kubeadm, Record: s.record, Access: s.access, Kernels: kernels, Wait: s.waitLimit()}
}

// serving waits until one of these masters has a ready API server.
func (s *session) serving(ctx context.Context, masters []netip.Addr) (via *checker.Host, err error) {
	err = s.waitLimit().For(ctx, "an API server", func(ctx context.Context) error {
		via, err = s.access.FirstServing(ctx, s.connected(masters))
		return err
	})
	return via, err
}

func (s *session) api(ctx context.Context, masters []netip.Addr) (*kube.Client, error) {
	via, err := s.serving(ctx, masters)
	if err != nil {
		return nil, err
	}
	return s.access.API(via)
}

// stageRun holds the steps that bring hosts into the cluster, for one stage of the work.
type stageRun struct {
	*session
	stage
}

// claim stores the keys before the record, so that a master with a record has both.
func (r stageRun) claim(ctx context.Context, t *task) error {
	if err := r.setup().Claim(ctx, t.host); err != nil || t.host.Role != clusterfile.Master || t.host.Stage() == protocol.Joined {
		return err
	}
	record, err := r.recordFile()
	if err != nil {
		return err
	}
	return remote.Agent{Conn: t.host.Conn}.Write(ctx, append(r.access.Authority.Files(), record)...)
}

func (r stageRun) bootstrap(ctx context.Context, t *task) error {
	return r.supplyingSetup(r.before, t).Bootstrap(ctx, t.host, r.after, t.progress)
}

func (r stageRun) joinWorker(ctx context.Context, t *task) error {
	via, err := r.serving(ctx, r.steady())
	if err != nil {
		return err
	}
	if err := r.runtime().JoinWorker(ctx, t.host, via); err != nil {
		return err
	}
	return r.settle(ctx, t.host, via)
}

// settle ends a join, on the host and then on its Node.
func (s *session) settle(ctx context.Context, host, via *checker.Host) error {
	if err := (remote.Agent{Conn: host.Conn}).Mark(ctx, protocol.Joined); err != nil {
		return err
	}
	api, err := s.access.API(via)
	if err != nil {
		return err
	}
	return api.SetMarks(ctx, host.Facts.NodeName(), kube.MarksOf(host.Host))
}

func (r stageRun) syncBalancer(ctx context.Context, t *task) error {
	return r.setup().SyncAgent(ctx, t.host, r.after)
}

func (r stageRun) awaitReady(ctx context.Context, t *task) error {
	via, err := r.serving(ctx, r.after)
	if err != nil {
		return err
	}
	return r.runtime().AwaitReady(ctx, t.host, via)
}
