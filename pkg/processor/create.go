package processor

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

const defaultCAValidity = 10 * 365 * 24 * time.Hour

// CreateProcessor founds a cluster. Apply chooses it when the hosts have none.
type CreateProcessor struct {
	run  stageRun
	work *work
}

// pipeline has no worker claimed until every founder holds the cluster's identity,
// so that an interrupted create always finds that identity again. A sealos rootfs pulls from the masters' registry as it is set up.
func (c CreateProcessor) pipeline() pipeline {
	r, masters, workers := c.run, c.work.founders, c.run.join
	var (
		identify       = once("preprocess", c.identify)
		claimMasters   = perHost("preprocess", masters, r.claim).afterAll(identify)
		claimWorkers   = perHost("preprocess", workers, r.claim).afterAll(claimMasters)
		prepareMasters = perHost("bootstrap", masters, c.bootstrapMaster).afterAll(claimMasters)
		prepareWorkers = perHost("bootstrap", workers, r.bootstrap).after(claimWorkers).afterAllIf(r.registry != nil, prepareMasters)
		initMasters    = perHost("init", masters, c.init).afterAll(prepareMasters)
		configure      = once("configure", c.configure).afterAll(initMasters)
		joinWorkers    = perHost("join", workers, r.joinWorker).after(prepareWorkers).afterAll(configure)
		images         = r.imagesOn(slices.Concat(masters, workers)).after(joinWorkers).afterAll(configure)
		verifyHosts    = perHost("verify", slices.Concat(masters, workers), r.awaitReady).after(joinWorkers, images).afterAll(configure)
		applications   = r.applications(c.work.applications).afterAll(verifyHosts)
		storage        = storageRun{r.session, c.work, c.work.masters, nil}.step().afterAll(applications)
		verify         = once("verify", c.verify).afterAll(storage)
	)
	return pipeline{identify, claimMasters, claimWorkers, prepareMasters, prepareWorkers, initMasters, configure, joinWorkers, images, verifyHosts, applications, storage, verify}
}

// identify makes the cluster's identity, unless an interrupted create has.
func (c CreateProcessor) identify(ctx context.Context, t *task) error {
	s := c.run.session
	holders, involved := []*checker.Host(nil), s.involved(c.work)
	if s.record == nil {
		if err := c.newIdentity(); err != nil {
			return err
		}
	} else {
		holders = s.holders()
	}
	s.access.APIPort, s.access.ExternalEtcd = s.desired.APIPort, s.kubeadm.ExternalEtcd()
	if err := s.fetchImages(ctx, t); err != nil {
		return err
	}
	if err := s.listIntent(involved); err != nil {
		return err
	}
	return s.storeRecord(ctx, holders)
}

func (c CreateProcessor) newIdentity() (err error) {
	s := c.run.session
	s.record = &state.Record{Version: state.RecordVersion, Name: s.desired.Name, ID: strings.ToLower(rand.Text()), Phase: state.Founding}
	for _, founder := range c.work.founders {
		s.record.Founders = append(s.record.Founders, state.Peer{Name: founder.Facts.NodeName(), IP: founder.IP})
	}
	validity := defaultCAValidity
	if period := s.kubeadm.Cluster.CACertificateValidityPeriod; period != nil {
		validity = period.Duration
	}
	if s.access.Authority, err = pki.Generate(s.kubeadm.Cluster.EncryptionAlgorithm, validity); err != nil {
		return fault.BadInput("%w", err)
	}
	return nil
}

func (c CreateProcessor) bootstrapMaster(ctx context.Context, t *task) error {
	if err := c.run.bootstrap(ctx, t); err != nil {
		return err
	}
	var kernels []*checker.Facts
	for _, host := range c.work.receivers() {
		kernels = append(kernels, host.Facts)
	}
	return c.run.runtime(kernels...).PrepareMaster(ctx, t.host)
}

func (c CreateProcessor) init(ctx context.Context, t *task) error {
	if err := c.run.runtime().FoundMaster(ctx, t.host); err != nil {
		return err
	}
	return c.run.settle(ctx, t.host, t.host)
}

func (c CreateProcessor) configure(ctx context.Context, _ *task) error {
	s := c.run.session
	if err := s.runtime().Configure(ctx, c.work.founders[0]); err != nil {
		return err
	}
	s.record.Phase, s.record.Founders, s.record.Balanced = state.Formed, nil, c.work.masters
	return s.storeRecord(ctx, c.work.founders)
}

func (c CreateProcessor) verify(ctx context.Context, _ *task) error {
	s := c.run.session
	if err := s.runtime().AwaitDNS(ctx, c.work.founders[0]); err != nil {
		return err
	}
	return s.verifyCluster(ctx, c.work)
}
