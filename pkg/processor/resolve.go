package processor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// probeSealosImages rejects, before a new cluster's hosts are contacted, an image that its registry does not have.
// If that merely cannot be asked, the masters of a running cluster may still have the image.
func (s *session) probeSealosImages(ctx context.Context, cluster *clusterfile.Cluster) error {
	for _, entry := range cluster.Images {
		if entry.IsOwn() {
			continue
		}
		_, err := s.payload.store.Variants(entry.Name)
		if errors.Is(err, image.ErrNotFound) {
			err = s.home.Registries().Probe(ctx, entry.Name)
		}
		if err == nil {
			continue
		}
		if s.payload.unprobed = fault.BadInput("%s: image %s cannot be had: %w", entry.Position, entry.Name, err); errors.Is(err, ErrBadInput) {
			return s.payload.unprobed
		}
		break
	}
	return nil
}

// readHosts are the desired hosts that have been read, masters first.
func (s *situation) readHosts() (hosts []*checker.Host) {
	for _, spec := range slices.Concat(s.desired.HostsWithRole(clusterfile.Master), s.desired.HostsWithRole(clusterfile.Node)) {
		if host := s.hosts[spec.IP]; host.Facts != nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// resolveImages pins each sealos image for the hosts' architectures. What the masters hold needs no store and no registry.
func (s *session) resolveImages(ctx context.Context) error {
	hosts := s.readHosts()
	if len(hosts) == 0 {
		return s.payload.unprobed // or else preflight says why
	}
	earlier := slices.Clone(s.images)
	s.images = slices.DeleteFunc(s.images, s.isLost)
	command := s.unusedCommand()
	for _, entry := range s.desired.Images {
		if entry.IsOwn() {
			continue
		}
		if err := s.resolveFor(ctx, hosts, entry, earlier); err != nil {
			return err
		}
		isNew := earlier.TypeOf(entry.Name) == "" || s.isForced(entry.Name)
		for i := range s.images {
			if pinned := &s.images[i]; pinned.Name == entry.Name {
				s.customize(pinned, isNew, command)
			}
		}
		if isNew {
			command = nil
		}
	}
	return s.checkOneKubernetes()
}

// isLost is true of an image that an interrupted run pinned from another store, and never gave to a master.
func (s *session) isLost(pinned sealos.Image) bool {
	content := pinned.Content
	holds := func(master *checker.Host) bool { return slices.Contains(master.Facts.Record.ImageSets, content.Digest) }
	if pinned.Adopted || slices.ContainsFunc(s.payload.holders, holds) {
		return false
	}
	stored, err := s.payload.store.Bundle(content.Name, content.Version, content.Arch)
	return err != nil || stored.Digest != content.Digest
}

func (s *session) isForced(name string) bool {
	return s.installation.Force && slices.Contains(s.installation.Images, name) && s.images.TypeOf(name) != sealos.Rootfs
}

// resolveFor keeps what the user has said of the image in earlier runs.
func (s *session) resolveFor(ctx context.Context, hosts []*checker.Host, entry clusterfile.Image, earlier sealos.Set) error {
	seen := map[string]bool{}
	for _, host := range hosts {
		arch := host.Facts.Arch
		if seen[arch] || (arch != "amd64" && arch != "arm64") || (s.images.Find(entry.Name, arch) != nil && !s.isForced(entry.Name)) {
			continue
		}
		seen[arch] = true
		fresh, err := s.obtain(ctx, entry, arch)
		if err != nil {
			// An application runs on a master, and not in add or delete. For the rest it only brings container images.
			kind := cmp.Or(s.images.TypeOf(entry.Name), earlier.TypeOf(entry.Name))
			if ctx.Err() != nil || kind == sealos.Rootfs || kind == sealos.Patch || (s.only == nil && (kind == "" || host.Role == clusterfile.Master)) {
				return err
			}
			s.note("the %s hosts go without %s: %v", arch, entry.Name, err)
			continue
		}
		if old := earlier.Named(entry.Name); old != nil {
			fresh.Serial, fresh.Given, fresh.Override = old.Serial, old.Given, old.Override
			if s.isForced(entry.Name) {
				fresh.Serial, fresh.Override = old.Serial+1, nil
			}
		}
		s.images = s.images.With(*fresh)
	}
	return nil
}

// unusedCommand is spec.command, unless an earlier run has given it, or the one that it corrects, to an image.
func (s *session) unusedCommand() []string {
	if s.installation.Images != nil {
		return s.installation.Command
	}
	if s.record != nil && (slices.Equal(s.recorded.Command, s.desired.Command) || slices.ContainsFunc(s.images, s.hasRecordedCommand)) {
		return nil
	}
	return s.desired.Command
}

func (s *situation) hasRecordedCommand(pinned sealos.Image) bool {
	return s.record != nil && len(pinned.Override) > 0 && slices.Equal(pinned.Override, s.recorded.Command)
}

func (s *session) customize(pinned *sealos.Image, isNew bool, command []string) {
	named := s.installation.Images == nil || slices.Contains(s.installation.Images, pinned.Name)
	if named {
		pinned.Give(s.desired.GivenEnv)
	}
	switch {
	case isNew && named && len(command) > 0:
		pinned.Override = command
	case s.hasRecordedCommand(*pinned) && !slices.Equal(pinned.Override, s.desired.Command):
		pinned.Override, pinned.Serial = s.desired.Command, pinned.Serial+1
	}
}

func (s *session) obtain(ctx context.Context, entry clusterfile.Image, arch string) (*sealos.Image, error) {
	var announced sync.Once
	progress := func(string, int64, int64) { announced.Do(func() { s.note("preparing %s for %s", entry.Name, arch) }) }
	source, err := s.payload.store.Obtain(ctx, s.home.Registries(), entry.Name, arch, progress)
	var unpacked *sealos.Image
	if err == nil {
		unpacked, err = sealos.Unpack(ctx, s.payload.store, entry.Name, arch, source, progress)
	}
	if errors.Is(err, ErrBadInput) {
		return nil, fault.BadInput("%s: %w", entry.Position, err)
	}
	return unpacked, cmp.Or(context.Cause(ctx), err)
}

// kubernetesImages are those of a Clusterfile's images that bring Kubernetes.
func (s *situation) kubernetesImages(cluster *clusterfile.Cluster) []clusterfile.Image {
	return slices.DeleteFunc(slices.Clone(cluster.Images), func(entry clusterfile.Image) bool {
		return !entry.IsOwn() && s.images.TypeOf(entry.Name) != sealos.Rootfs
	})
}

// kubernetesImage names the one that brings Kubernetes, or none.
func (s *situation) kubernetesImage(cluster *clusterfile.Cluster) string {
	for _, entry := range s.kubernetesImages(cluster) {
		return entry.Name
	}
	return "none"
}

func (s *situation) checkOneKubernetes() error {
	switch found := s.kubernetesImages(s.desired); len(found) {
	case 0:
		return fault.BadInput("%s: none of the images brings Kubernetes: add a sealos rootfs such as labring/kubernetes, or kubernetes:vX.Y.Z", s.desired.Images[0].Position)
	case 1:
		return nil
	default:
		return fault.BadInput("%s: a cluster has one Kubernetes image, and %s is the second", found[1].Position, found[1].Name)
	}
}

// hasNewImages is true until each sealos image has reached all the hosts.
func (s *situation) hasNewImages() bool {
	return s.record.PendingImages || slices.ContainsFunc(s.desired.Images, func(entry clusterfile.Image) bool {
		return !entry.IsOwn() && s.record.SealosImages.TypeOf(entry.Name) == ""
	})
}
