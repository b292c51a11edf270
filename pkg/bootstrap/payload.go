package bootstrap

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Progress is told how many of the payload's bytes have been sent.
type Progress func(sent, total int64)

// Bootstrap gives a claimed host whatever it lacks of the payload and services.
// One layer is unpacked while the next is sent.
func (s Setup) Bootstrap(ctx context.Context, host *checker.Host, masters []netip.Addr, progress Progress) error {
	if s.rootfs(host) != nil {
		return s.bootstrapRootfs(ctx, host, masters, progress)
	}
	layers := s.missingLayers(host)
	uploaded := make(chan image.Layer, len(layers))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(uploaded)
		return s.upload(ctx, host, layers, uploaded, progress)
	})
	group.Go(func() error {
		programs := slices.IndexFunc(layers, func(layer image.Layer) bool { return layer.Kind == image.KindContainer })
		if programs < 0 {
			programs = len(layers)
		}
		if err := s.install(ctx, host, uploaded, programs); err != nil {
			return err
		}
		if err := start(ctx, host, s.containerdService(host)); err != nil {
			return err
		}
		if err := s.install(ctx, host, uploaded, len(layers)-programs); err != nil {
			return err
		}
		if err := s.SyncAgent(ctx, host, masters); err != nil {
			return err
		}
		return start(ctx, host, kubeletService())
	})
	return group.Wait()
}

// missingLayers puts programs first, since importing a container image needs containerd.
func (s Setup) missingLayers(host *checker.Host) []image.Layer {
	if s.rootfs(host) != nil {
		return nil
	}
	var programs, containers []image.Layer
	for _, layer := range s.Record.Image(host.Facts.Arch).Layers {
		switch {
		case layer.MastersOnly && host.Role != clusterfile.Master, slices.Contains(host.Facts.Record.Layers, layer.Digest):
		case layer.Kind == image.KindContainer:
			containers = append(containers, layer)
		default:
			programs = append(programs, layer)
		}
	}
	return append(programs, containers...)
}

func (s Setup) upload(ctx context.Context, host *checker.Host, layers []image.Layer, uploaded chan<- image.Layer, progress Progress) error {
	meter := meter{report: progress}
	for _, layer := range layers {
		meter.total += layer.Size
	}
	for _, layer := range layers {
		content, err := s.OpenLayer(ctx, layer)
		if err != nil {
			return fmt.Errorf("layer %s: %w", layer.Name, err)
		}
		err = host.Conn.Upload(ctx, protocol.BlobPath(layer.Digest), 0o600, io.TeeReader(content, &meter))
		content.Close()
		if err != nil {
			return fmt.Errorf("layer %s: %w", layer.Name, err)
		}
		uploaded <- layer
	}
	return nil
}

func (s Setup) install(ctx context.Context, host *checker.Host, uploaded <-chan image.Layer, count int) error {
	for range count {
		layer, ok := <-uploaded
		if !ok {
			<-ctx.Done() // the upload failed, and its error is the one to report
			return context.Cause(ctx)
		}
		err := remote.Agent{Conn: host.Conn}.Install(ctx, protocol.Install{
			Digest:         layer.Digest,
			ContainerImage: layer.ContainerImage,
			Alias:          s.alias(host, layer.ContainerImage),
			Keep:           host.Role == clusterfile.Master,
		})
		if err != nil {
			return fmt.Errorf("layer %s: %w", layer.Name, err)
		}
	}
	return nil
}

// alias is what kubeadm calls one of its images when the user has set imageRepository.
func (s Setup) alias(host *checker.Host, name string) string {
	own, wanted := s.Record.Image(host.Facts.Arch).Repository, s.Kubeadm.Cluster.ImageRepository
	if wanted == "" || wanted == own || !strings.HasPrefix(name, own+"/") {
		return ""
	}
	return wanted + "/" + path.Base(name)
}

// meter counts the bytes written to it.
type meter struct {
	sent, total int64
	report      Progress
}

func (m *meter) Write(p []byte) (int, error) {
	m.sent += int64(len(p))
	m.report(m.sent, m.total)
	return len(p), nil
}
