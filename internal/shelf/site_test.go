package shelf

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/labtest"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/ssh/sshtest"
	"github.com/slipway-k8s/slipway/pkg/bootstrap"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// site is lab hosts with no Kubernetes: two masters and a worker.
type site struct {
	*labtest.Lab
	t                     *testing.T
	setup                 bootstrap.Setup
	shelf                 Shelf
	first, second, worker *checker.Host
}

func newSite(t *testing.T) *site {
	const first, second, worker = "10.77.0.11", "10.77.0.12", "10.77.0.20"
	s := &site{Lab: sshtest.Start(t, "test-shelf", first, second, worker), t: t, shelf: newShelf(t, runtime.GOARCH)}
	// Hosts are given the agent that lies beside the running program.
	beside := filepath.Join(filepath.Dir(must(os.Executable())), "slipway-agent")
	if os.Symlink(filepath.Join(filepath.Dir(labtest.Binary(t)), "slipway-agent"), beside) == nil {
		t.Cleanup(func() { os.Remove(beside) })
	}
	s.setup = bootstrap.Setup{Cluster: must(clusterfile.Load(s.Clusterfile)), Record: s.shelf.Record, Authority: must(pki.Generate("ECDSA-P256", time.Hour))}
	s.setup.Cluster.Network = clusterfile.NetworkNone
	s.first, s.second, s.worker = s.connect(first, clusterfile.Master), s.connect(second, clusterfile.Master), s.connect(worker, clusterfile.Node)
	s.shelf.Masters = []*checker.Host{s.first, s.second}
	s.shelf.Sources = s.shelf.Masters
	return s
}

func (s *site) connect(ip string, role clusterfile.Role) *checker.Host {
	return s.reread(&checker.Host{Host: clusterfile.Host{IP: netip.MustParseAddr(ip), Role: role}, Conn: sshtest.Connect(s.t, s.Lab, ip)})
}

func (s *site) reread(host *checker.Host) *checker.Host {
	host.Facts = must(checker.Gather(s.t.Context(), host.Conn, "/var/lib/etcd", true))
	return host
}

func (s *site) sh(host *checker.Host, script string) string {
	s.t.Helper()
	return s.Sh(host.IP.String(), script)
}

func (s *site) masters() []netip.Addr { return []netip.Addr{s.first.IP, s.second.IP} }

// startContainerd bootstraps a host with a payload of nothing but the real containerd and crictl.
func (s *site) startContainerd(host *checker.Host) {
	dir := strings.TrimSpace(labtest.Run(s.t, exec.Command("../../hack/lab-image/build.sh")).Must().Stdout)
	var layer bytes.Buffer
	compressed := must(zstd.NewWriter(&layer, zstd.WithEncoderLevel(zstd.SpeedFastest)))
	archive := tar.NewWriter(compressed)
	for _, program := range []string{"containerd", "crictl"} {
		content := must(os.ReadFile(filepath.Join(dir, program)))
		check(archive.WriteHeader(&tar.Header{Name: "usr/local/bin/" + program, Mode: 0o755, Size: int64(len(content))}))
		must(archive.Write(content))
	}
	check(archive.Close())
	check(compressed.Close())
	s.setup.Record.Images = []image.Image{{Arch: runtime.GOARCH, PauseImage: "registry.k8s.io/pause:3.10", Layers: []image.Layer{
		{Name: "containerd", Kind: image.KindFiles, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(layer.Bytes()))},
	}}}
	s.setup.OpenLayer = func(context.Context, image.Layer) (io.ReadCloser, error) { return io.NopCloser(&layer), nil }
	check(s.setup.Claim(s.t.Context(), host))
	check(s.setup.Bootstrap(s.t.Context(), host, s.masters(), func(int64, int64) {}))
}

func (s *site) pull(name string) labtest.Result {
	return s.OnHost(s.worker.IP.String(), "/usr/local/bin/crictl", "pull", name)
}
