package processor

import (
	"context"
	"io"
	"slices"

	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// adopter takes over a cluster that sealos built.
type adopter struct {
	*session
	work *work
}

// pipeline stores the record last: until then the hosts are sealos's to any other command, and the adoption can be repeated.
func (a adopter) pipeline() pipeline {
	found := a.work.adoption
	var (
		capture = once("preprocess", a.capture)
		masters = perHost("adopt", found.masters, a.adopt).afterAll(capture)
		workers = perHost("adopt", found.workers, a.adopt).afterAll(masters)
		verify  = once("verify", a.verify).afterAll(workers)
	)
	return pipeline{capture, masters, workers, verify}
}

// capture takes the rootfs from the host that has the registry, with all that was ever pushed there.
func (a adopter) capture(ctx context.Context, t *task) (err error) {
	found := a.work.adoption
	archive, pipe := io.Pipe()
	defer archive.Close()
	go func() {
		pack := []string{"tar", "-C", sealos.RootfsDir(a.desired.Name), "-chf", "-", "."}
		pipe.CloseWithError(found.registry.Conn.Run(ctx, ssh.Command{Args: pack, Stdout: pipe, Unlimited: true}))
	}()
	if err := a.images.Rootfs(found.registry.Facts.Arch).Capture(ctx, a.payload.store, archive, summed(t.progress)); err != nil {
		return err
	}
	a.desired = a.asFound()
	for i := range a.images {
		a.images[i].Give(a.desired.GivenEnv)
	}
	if a.registry, err = registryOf(ctx, a.plannedSetup(), found.registry); err != nil {
		return err
	}
	a.record = &state.Record{Version: state.RecordVersion, Name: a.desired.Name, ID: found.id, Phase: state.Formed, Balanced: a.work.masters, AltNames: found.altNames}
	a.pinImages(a.record)
	for _, pinned := range a.images {
		if pinned.Type == sealos.Application {
			a.record.Applications = append(a.record.Applications, a.runOf(pinned, found.masters[0]))
		}
	}
	return nil
}

// asFound is the Clusterfile with the images and hosts that the cluster has, and no add-ons.
func (a adopter) asFound() *clusterfile.Cluster {
	cluster := *a.desired
	cluster.Images, cluster.Hosts, cluster.Storage, cluster.Databases = nil, nil, nil, nil
	for _, pinned := range a.images {
		cluster.Images = append(cluster.Images, clusterfile.Image{Name: pinned.Name})
	}
	for _, host := range slices.Concat(a.work.adoption.masters, a.work.adoption.workers) {
		cluster.Hosts = append(cluster.Hosts, host.Host)
	}
	return &cluster
}

func (a adopter) adopt(ctx context.Context, t *task) error {
	if err := a.supplyingSetup(nil, t).Adopt(ctx, t.host, a.work.masters, t.progress); err != nil || t.host.Role != clusterfile.Master {
		return err
	}
	return a.runtime(t.host.Facts).StoreSettings(ctx, t.host)
}

func (a adopter) verify(ctx context.Context, _ *task) error {
	api, err := a.api(ctx, a.work.masters)
	if err != nil {
		return err
	}
	if err := api.LetAgentsReadNodes(ctx); err != nil {
		return err
	}
	if err := a.listHosts(a.desired.Hosts); err != nil {
		return err
	}
	return a.storeRecord(ctx, a.work.adoption.masters)
}
