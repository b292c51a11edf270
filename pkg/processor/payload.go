package processor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/binary"
	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/internal/shelf"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// payload is where the cluster's image can be had.
type payload struct {
	store *image.Store
	// holders are the masters that the plan found, from which the sealos images' files are read.
	holders []*checker.Host
	files   fileCache
	// unprobed is why a sealos image could not be looked up.
	unprobed error

	// The rest is about Slipway's own image. version is empty if the cluster runs a sealos rootfs.
	entry   clusterfile.Image
	version string
	probed  bool
	// upstreamErr is why the image cannot be built, once probed.
	upstreamErr error
	// toFetch are the architectures that the record does not have, or that no master can supply.
	toFetch []string
}

// openPayload rejects, without contacting a host, an image that nothing could supply.
// If upstream merely cannot be reached, the masters of a running cluster may still have it.
func (s *session) openPayload(ctx context.Context, cluster *clusterfile.Cluster) (err error) {
	p := &s.payload
	p.entry, p.version, p.files.byDigest = clusterfile.Image{}, "", map[string]sealos.Files{}
	for _, entry := range cluster.Images {
		if !entry.IsOwn() {
			continue
		}
		if p.version != "" {
			return fault.BadInput("%s: a cluster has one Kubernetes image, and this is the second", entry.Position)
		}
		if p.version, err = image.KubernetesVersion(entry.Name); err != nil {
			return fault.BadInput("%s: %w", entry.Position, err)
		}
		p.entry = entry
	}
	if p.store, err = image.OpenStore(s.home.ImageDir()); err != nil || s.remembered != nil || s.record != nil || s.Adopt {
		return err
	}
	if err := s.probeSealosImages(ctx, cluster); err != nil || p.version == "" {
		return err
	}
	stored, err := p.store.Architectures(p.version)
	if err != nil || len(stored) > 0 {
		return err
	}
	if err := p.probe(ctx); errors.Is(err, ErrBadInput) {
		return p.unavailable("", err)
	}
	return nil
}

func (p *payload) probe(ctx context.Context) error {
	if !p.probed {
		p.probed, p.upstreamErr = true, image.SourcesFromEnv().Probe(ctx, p.version)
	}
	return p.upstreamErr
}

func (p *payload) unavailable(arch string, cause error) error {
	name, flag := p.entry.Name, ""
	if arch != "" {
		name, flag = name+" for "+arch, " --arch "+arch
	}
	return fault.BadInput("%s: image %s is not in the store and cannot be built: %w\nCorrect the version, or build it with `slipway image kubernetes %s%s` from a mirror or a directory",
		p.entry.Position, name, cause, p.version, flag)
}

// checkPayload makes sure that every host that needs an image and an agent can be given them.
func (s *session) checkPayload(ctx context.Context, w *work) error {
	p := &s.payload
	if s.record == nil && p.upstreamErr != nil {
		// A running cluster has its own copy, so a master that could not be read may be the real cause.
		err := p.unavailable("", p.upstreamErr)
		for _, host := range s.sortedHosts() {
			if host.Role == clusterfile.Master && host.Err != nil {
				err = fmt.Errorf("%w\nIf the cluster exists, its masters have the image, but %s could not be read: %s", err, host.IP, host.Err.Error())
			}
		}
		return err
	}
	for _, host := range w.receivers() {
		if host.Facts == nil || len(w.plan.Refusals) > 0 {
			continue
		}
		arch := host.Facts.Arch
		if _, err := binary.For(arch); err != nil {
			w.plan.refuse(checker.Finding{Host: host.IP, Check: "architecture", Problem: err.Error(), Remedy: "use a slipway from `make build` or `make dist`"})
		}
		if p.version == "" || slices.Contains(p.toFetch, arch) || s.canSupply(arch) {
			continue
		}
		p.toFetch = append(p.toFetch, arch)
		if _, err := p.store.Kubernetes(p.version, arch); !errors.Is(err, image.ErrNotFound) {
			continue
		}
		if err := p.probe(ctx); err != nil {
			return p.unavailable(arch, err)
		}
		w.plan.warn("%s for %s will be built from the upstream releases first", p.entry.Name, arch)
	}
	return nil
}

// canSupply reports whether the recorded image is whole on a master or in the store.
func (s *session) canSupply(arch string) bool {
	if s.record == nil || s.record.Image(arch) == nil {
		return false
	}
	stored, err := s.payload.store.Kubernetes(s.payload.version, arch)
	return (err == nil && stored.Digest == s.record.Image(arch).Digest) || slices.ContainsFunc(s.masters(), func(master *checker.Host) bool {
		return !slices.ContainsFunc(s.record.Image(arch).Layers, func(layer image.Layer) bool { return !slices.Contains(master.Facts.Record.Layers, layer.Digest) })
	})
}

// fetchImages pins in the record the images that it lacks, building them if the store lacks them too.
func (s *session) fetchImages(ctx context.Context, t *task) error {
	p := &s.payload
	s.pinImages(s.record)
	for _, arch := range p.toFetch {
		built, err := p.store.Kubernetes(p.version, arch)
		if errors.Is(err, image.ErrNotFound) {
			built, err = p.store.BuildKubernetes(ctx, image.BuildOptions{Version: p.version, Arch: arch, Sources: image.SourcesFromEnv(), Progress: summed(t.progress)})
		}
		if err != nil {
			return p.unavailable(arch, err)
		}
		s.record.Images = append(slices.DeleteFunc(s.record.Images, func(old image.Image) bool { return old.Arch == arch }), *built)
	}
	return nil
}

// summed adds up the downloads of a build, whose total is not known beforehand.
func summed(progress func(bytes, total int64)) func(string, int64, int64) {
	var sum int64
	seen := map[string]int64{}
	return func(name string, done, _ int64) {
		sum += done - seen[name]
		seen[name] = done
		progress(sum, 0)
	}
}

// openLayer reads from the store, or else from the first of these masters that has the layer.
func (s *session) openLayer(masters []*checker.Host) func(context.Context, image.Layer) (io.ReadCloser, error) {
	return func(ctx context.Context, layer image.Layer) (io.ReadCloser, error) {
		return shelf.OpenBlob(ctx, s.payload.store, masters, image.Blob{Digest: layer.Digest, Size: layer.Size})
	}
}
