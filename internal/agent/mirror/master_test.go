//go:build linux

package mirror

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/pki"
)

const busybox = "docker.io/library/busybox"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// master is a mirror on loopback, with a client of its cluster.
type master struct {
	*Server
	t       *testing.T
	ca      pki.Pair
	client  *http.Client
	catalog protocol.Catalog
}

func newCA() pki.Pair { return must(pki.Generate("ECDSA-P256", time.Hour)).Kubernetes }

func newMaster(t *testing.T) *master {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	free.Close()
	m := &master{t: t, ca: newCA(), Server: &Server{Root: t.TempDir(), Address: netip.MustParseAddrPort(free.Addr().String())}}
	server := must(m.ca.IssueServer("mirror", m.Address.Addr()))
	keys := m.write("mirror.pem", slices.Concat(server.Public, server.Private))
	m.Credentials = config.Credentials{CAFile: m.write("ca.crt", m.ca.Public), CertFile: keys, KeyFile: keys}
	m.client = m.clientWith(must(m.ca.IssueClient("agent", "agents", 0)))
	if err := m.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
	return m
}

func (m *master) clientWith(pairs ...pki.Pair) *http.Client {
	settings := &tls.Config{RootCAs: x509.NewCertPool()}
	settings.RootCAs.AppendCertsFromPEM(m.ca.Public)
	for _, pair := range pairs {
		settings.Certificates = append(settings.Certificates, must(tls.X509KeyPair(pair.Public, pair.Private)))
	}
	return &http.Client{Transport: &http.Transport{TLSClientConfig: settings}}
}

func (m *master) write(name string, content []byte) string {
	path := filepath.Join(m.Root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		m.t.Fatal(err)
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		m.t.Fatal(err)
	}
	return path
}

func (m *master) blob(digest v1.Hash, content []byte) protocol.Blob {
	m.write(protocol.BlobPath(digest.String()), content)
	return protocol.Blob{Digest: digest.String(), Size: int64(len(content))}
}

// upload stores the blobs of a new busybox, and lists them nowhere.
func (m *master) upload(tag, arch string) protocol.ImageSet {
	made := must(random.Image(1000, 2))
	image := protocol.Image{
		Repository: busybox, Tag: tag, MediaType: string(must(made.MediaType())), Manifest: m.blob(must(made.Digest()), must(made.RawManifest())),
		Parts: []protocol.Blob{m.blob(must(made.ConfigName()), must(made.RawConfigFile()))},
	}
	for _, layer := range must(made.Layers()) {
		image.Parts = append(image.Parts, m.blob(must(layer.Digest()), must(io.ReadAll(must(layer.Compressed())))))
	}
	return protocol.ImageSet{Arch: arch, Images: []protocol.Image{image}}
}

func (m *master) serve(sets ...protocol.ImageSet) {
	m.catalog.Version, m.catalog.Served = protocol.CatalogVersion, sets
	m.write(protocol.CatalogPath, must(json.Marshal(m.catalog)))
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (m *master) ask(method, path, byteRange string) answer {
	request := must(http.NewRequest(method, "https://"+m.Address.String()+path, nil))
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	response, err := m.client.Do(request)
	if err != nil {
		m.t.Fatal(err)
	}
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}
