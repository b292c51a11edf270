package processor

import (
	"context"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// ScaleProcessor brings a formed cluster to the desired state. Apply, Add and Delete choose it.
type ScaleProcessor struct {
	session *session
	work    *work
}

// pipelines run one after another.
func (p ScaleProcessor) pipelines() []pipeline {
	newDocuments := slices.ContainsFunc(p.work.parts, func(part part) bool { return part.changed })
	pipelines := []pipeline{{once("preprocess", p.recordIntent).when(len(p.work.stages)+len(p.work.lackImages)+len(p.work.applications) > 0 || newDocuments)}}
	for i, stage := range p.work.stages {
		if run := (stageRun{p.session, stage}); len(stage.leave) > 0 {
			pipelines = append(pipelines, scaleDown(run, storageRun{p.session, p.work, stage.steady(), departuresOf(p.work.stages[i:])}))
		} else {
			pipelines = append(pipelines, scaleUp(run))
		}
	}
	if p.work.partial {
		return pipelines
	}
	return append(pipelines, p.conclusion())
}

func scaleUp(r stageRun) pipeline {
	masters, workers := withRole(r.join, clusterfile.Master), withRole(r.join, clusterfile.Node)
	receivers := slices.Concat(r.repair, r.join)
	var (
		unfence     = once("preprocess", r.unfence).when(len(r.record.Fenced) > 0 && len(masters) > 0)
		claim       = perHost("preprocess", receivers, r.claim).afterAll(unfence)
		bootstrap   = perHost("bootstrap", receivers, r.bootstrapAndPrepare).after(claim)
		joinMasters = perHost("join", masters, r.joinMaster).after(bootstrap).oneAtATime()
		joinWorkers = perHost("join", workers, r.joinWorker).after(bootstrap)
		sync        = perHost("sync-ipvs", r.sync, r.syncBalancer).afterAll(joinMasters)
		images      = r.imagesOn(r.join).after(joinMasters, joinWorkers)
		verify      = perHost("verify", r.join, r.awaitReady).after(joinMasters, joinWorkers, images)
		repaired    = perHost("verify", withRole(r.repair, clusterfile.Master), r.awaitOwnAPI).after(bootstrap).when(r.live.APIErr == nil && r.live.EtcdErr == nil)
	)
	return pipeline{unfence, claim, bootstrap, joinMasters, joinWorkers, sync, images, verify, repaired}
}

// scaleDown brings storage in step first, as data can move only to hosts that are ready for it. They may have joined in an earlier run.
func scaleDown(r stageRun, addons storageRun) pipeline {
	d := newDepartures(r, addons.work.unreadable)
	var (
		storage      = addons.step().when(len(d.drained) > 0 && (addons.work.storageBehind || len(addons.work.joiners()) > 0))
		evacuate     = once("evacuate-storage", d.cordoned(d.evacuateStorage)).afterAll(storage).when(len(d.nodes) > 0)
		drain        = once("drain", d.cordoned(d.drain)).afterAll(evacuate).when(len(d.drained) > 0)
		sync         = perHost("sync-ipvs", r.sync, r.syncBalancer).afterAll(drain)
		leaveMasters = perHost("leave", d.masters, d.leave).afterAll(sync).oneAtATime()
		leaveWorkers = perHost("leave", d.workers, d.leave).afterAll(drain)
		undo         = perHost("undo-bootstrap", d.cleaned, d.undo).after(leaveMasters, leaveWorkers)
	)
	return pipeline{storage, evacuate, drain, sync, leaveMasters, leaveWorkers, undo}
}

func (p ScaleProcessor) conclusion() pipeline {
	r := stageRun{p.session, stage{before: p.work.masters, after: p.work.masters}}
	var (
		sync         = perHost("sync-ipvs", p.workersBehind(), r.syncBalancer)
		mark         = once("sync-node", p.markNodes).when(len(p.work.unmarked) > 0)
		images       = r.imagesOn(p.work.lackImages).after(sync)
		verifyHosts  = perHost("verify", p.work.unready, r.awaitReady).after(sync, images)
		applications = r.applications(p.work.applications).afterAll(sync, mark, images, verifyHosts)
		storage      = storageRun{p.session, p.work, p.work.masters, nil}.step().afterAll(applications)
		verify       = once("verify", p.verify).afterAll(storage)
	)
	return pipeline{sync, mark, images, verifyHosts, applications, storage, verify}
}

func (p ScaleProcessor) changesMasters() bool {
	return slices.ContainsFunc(p.work.stages, func(s stage) bool { return !slices.Equal(s.before, s.after) })
}

// workersBehind missed an earlier change of masters. If the masters change now, that stage catches them up.
func (p ScaleProcessor) workersBehind() []*checker.Host {
	if p.changesMasters() {
		return nil
	}
	receivers := setOf(addressesOf(p.work.receivers()))
	return slices.DeleteFunc(slices.Clone(p.work.workers), func(worker *checker.Host) bool {
		return receivers[worker.IP] || slices.Equal(worker.Facts.Balanced(), p.work.masters)
	})
}

// recordIntent comes before any host is touched, so that the next run knows how to reach each of them.
func (p ScaleProcessor) recordIntent(ctx context.Context, t *task) error {
	s := p.session
	if err := s.fetchImages(ctx, t); err != nil {
		return err
	}
	if err := s.listIntent(s.involved(p.work)); err != nil {
		return err
	}
	s.record.PendingImages = s.record.PendingImages || len(p.work.lackImages) > 0
	if !p.work.partial {
		s.record.Edits = s.edits()
	}
	if p.changesMasters() {
		s.record.Balanced = nil
		s.noteWorkersBehind(p.work.stages[0].before)
	}
	return s.storeRecord(ctx, s.holders())
}

// noteWorkersBehind lets a later plan know which masters a worker that is skipped now depends on.
func (s *situation) noteWorkersBehind(masters []netip.Addr) {
	behind := map[netip.Addr][]netip.Addr{}
	for _, seat := range s.seats() {
		if seat.Err != nil && seat.node != nil && !seat.node.Master {
			behind[seat.IP] = masters
		}
	}
	maps.Copy(behind, s.record.Behind)
	s.record.Behind = behind
}

// edits are what add and delete have done that no Clusterfile has confirmed.
func (s *session) edits() []state.Edit {
	if s.only == nil && s.installation.Images == nil {
		return nil
	}
	edits := slices.DeleteFunc(slices.Clone(s.record.Edits), func(edit state.Edit) bool { return s.only[edit.IP] })
	for _, seat := range s.seats() {
		if s.only[seat.IP] {
			edits = append(edits, state.Edit{IP: seat.IP, Added: seat.wanted != nil})
		}
	}
	return edits
}

// unfence lets masters that a recovery left behind count again. They join only after they have been cleaned.
func (r stageRun) unfence(ctx context.Context, _ *task) error {
	joining := addressesOf(r.join)
	r.record.Fenced = slices.DeleteFunc(r.record.Fenced, func(ip netip.Addr) bool { return slices.Contains(joining, ip) })
	return r.storeRecord(ctx, r.connected(r.steady()))
}

func (r stageRun) bootstrapAndPrepare(ctx context.Context, t *task) error {
	if err := r.bootstrap(ctx, t); err != nil || t.host.Role != clusterfile.Master || !slices.Contains(r.join, t.host) {
		return err
	}
	if err := r.restock(ctx, t.host, t); err != nil {
		return err
	}
	return r.runtime(t.host.Facts).PrepareMaster(ctx, t.host)
}

// awaitOwnAPI is for a repaired master, on which the later stages count.
func (r stageRun) awaitOwnAPI(ctx context.Context, t *task) error {
	_, err := r.serving(ctx, []netip.Addr{t.host.IP})
	return err
}

func (r stageRun) joinMaster(ctx context.Context, t *task) error {
	peers := slices.DeleteFunc(slices.Clone(r.before), func(ip netip.Addr) bool { return ip == t.host.IP })
	if len(peers) == 0 {
		peers = r.before // the only master, whose Node has been deleted
	}
	if err := r.runtime().JoinMaster(ctx, t.host, r.connected(peers)); err != nil {
		return err
	}
	return r.settle(ctx, t.host, t.host)
}

func (p ScaleProcessor) markNodes(ctx context.Context, _ *task) error {
	api, err := p.session.api(ctx, p.work.masters)
	if err != nil {
		return err
	}
	for _, seat := range p.work.unmarked {
		if seat.node.Draining {
			if err := api.Uncordon(ctx, seat.node.Name); err != nil {
				return err
			}
		}
		if err := api.SetMarks(ctx, seat.node.Name, kube.MarksOf(*seat.wanted)); err != nil {
			return err
		}
	}
	return nil
}

// verify ends with the record. If nothing in it is new and every master has it, nothing is written.
func (p ScaleProcessor) verify(ctx context.Context, _ *task) error {
	s := p.session
	if err := s.verifyCluster(ctx, p.work); err != nil {
		return err
	}
	before, _ := json.Marshal(s.record)
	if err := s.listHosts(s.desired.Hosts); err != nil {
		return err
	}
	s.pinImages(s.record)
	s.record.PendingImages = s.record.PendingImages && s.only != nil
	wanted := desiredMasters(s.desired)
	s.record.Fenced = slices.DeleteFunc(s.record.Fenced, func(ip netip.Addr) bool { return !slices.Contains(wanted, ip) })
	if s.only == nil || len(p.work.stages) > 0 {
		s.record.Edits = s.edits()
	}
	if s.only == nil || !slices.ContainsFunc(s.sortedHosts(), uncontacted) {
		s.record.Balanced = p.work.masters
	}
	for _, worker := range p.work.workers {
		delete(s.record.Behind, worker.IP)
	}
	for _, leaving := range p.work.departures() {
		delete(s.record.Behind, leaving.IP)
	}
	after, _ := json.Marshal(s.record)
	masters := s.connected(p.work.masters)
	behind := slices.ContainsFunc(masters, func(master *checker.Host) bool {
		return master.Facts.Cluster == nil || master.Facts.Cluster.Generation != s.record.Generation
	})
	if len(p.work.stages) == 0 && !behind && slices.Equal(before, after) {
		return nil
	}
	return s.storeRecord(ctx, masters)
}
