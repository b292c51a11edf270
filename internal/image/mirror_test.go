package image

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// mirror stands in for the upstream sites on loopback, with their paths, archive layouts and checksum formats.
type mirror struct {
	sources    Sources
	containers map[string]map[string]v1.Image // by name below the registry, then architecture

	mutex    sync.Mutex
	handlers map[string]http.HandlerFunc // by path; the registry answers the rest
}

const (
	kubeletPath    = "/release/v1.34.3/bin/linux/amd64/kubelet"
	containerdPath = "/containerd/v2.2.10/containerd-static-2.2.10-linux-amd64.tar.gz"
	runcSumsPath   = "/runc/" + runcVersion + "/runc.sha256sum"
)

func newMirror(t *testing.T) *mirror {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	m := &mirror{handlers: map[string]http.HandlerFunc{}, containers: map[string]map[string]v1.Image{}}
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mutex.Lock()
		handler := m.handlers[r.URL.Path]
		m.mutex.Unlock()
		if handler == nil {
			handler = images.ServeHTTP
		}
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	m.sources = Sources{
		Kubernetes: server.URL + "/release/", Containerd: server.URL + "/containerd", Runc: server.URL + "/runc",
		CNI: server.URL + "/cni", Crictl: server.URL + "/cri-tools", Registry: server.URL + "/k8s",
	}
	m.publishReleases()
	for _, image := range []string{
		"kube-apiserver:v1.34.3", "kube-controller-manager:v1.34.3", "kube-scheduler:v1.34.3", "kube-proxy:v1.34.3",
		"coredns/coredns:v1.12.1", "pause:3.10.1", "etcd:3.6.5-0",
	} {
		amd64, arm64 := randomContainer("amd64"), randomContainer("arm64")
		m.containers[image] = map[string]v1.Image{"amd64": amd64, "arm64": arm64}
		check(remote.WriteIndex(m.tag(image), multiArch(amd64, arm64)))
	}
	return m
}

func (m *mirror) tag(image string) name.Tag {
	return must(name.NewTag(strings.TrimPrefix(m.sources.Registry, "http://")+"/"+image, name.StrictValidation))
}

func (m *mirror) options() BuildOptions {
	return BuildOptions{Version: testVersion, Arch: "amd64", Sources: m.sources}
}

func (m *mirror) publishReleases() {
	runcSums := "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n"
	for _, arch := range []string{"amd64", "arm64"} {
		for _, program := range []string{"kubeadm", "kubelet", "kubectl"} {
			m.publishBare("/release/v1.34.3/bin/linux/"+arch+"/"+program, fakeProgram(program, arch))
		}
		m.publishBare("/cri-tools/v1.34.0/crictl-v1.34.0-linux-"+arch+".tar.gz", programArchive(arch, "crictl"))
		m.publishListed(strings.Replace(containerdPath, "amd64", arch, 1), ".sha256sum",
			programArchive(arch, "bin/containerd", "bin/containerd-shim-runc-v2", "bin/containerd-stress", "bin/ctr"))
		m.publishListed("/cni/"+cniVersion+"/cni-plugins-linux-"+arch+"-"+cniVersion+".tgz", ".sha256",
			programArchive(arch, "./bridge", "./dhcp", "./host-local", "./loopback", "./portmap"))
		runc := fakeProgram("runc", arch)
		m.serve("/runc/"+runcVersion+"/runc."+arch, runc)
		runcSums += fmt.Sprintf("%x  runc.%s\n", sha256.Sum256(runc), arch)
	}
	m.serve(runcSumsPath, []byte(runcSums+"-----BEGIN PGP SIGNATURE-----\n\nc2lnbmF0dXJl\n-----END PGP SIGNATURE-----\n"))
}

func (m *mirror) publishBare(file string, data []byte) {
	m.serve(file, data)
	m.serve(file+".sha256", fmt.Appendf(nil, "%x", sha256.Sum256(data)))
}

func (m *mirror) publishListed(file, suffix string, data []byte) {
	m.serve(file, data)
	m.serve(file+suffix, fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(data), path.Base(file)))
}

func (m *mirror) serve(file string, data []byte) {
	m.handle(file, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) })
}

func (m *mirror) handle(file string, handler http.HandlerFunc) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.handlers[file] = handler
}

func programArchive(arch string, paths ...string) []byte {
	files := map[string][]byte{}
	for _, file := range paths {
		files[file] = fakeProgram(path.Base(file), arch)
	}
	return gzipped(tarOf(files))
}

func gzipped(plain []byte) []byte {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	must(compressor.Write(plain))
	check(compressor.Close())
	return data.Bytes()
}

// sendPart promises size bytes and sends three.
func sendPart(w http.ResponseWriter, size int64) {
	w.Header().Set("Content-Length", fmt.Sprint(size))
	_, _ = w.Write([]byte("abc"))
	_ = http.NewResponseController(w).Flush()
}
