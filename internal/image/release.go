package image

import (
	"errors"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const (
	kubernetesName = "kubernetes"
	repository     = "registry.k8s.io"

	runcVersion = "v1.3.6"
	cniVersion  = "v1.9.1"

	supportedMinors = "1.31 to 1.37"
)

// ErrNotKubernetes means that a reference names some other image than Slipway's own.
var ErrNotKubernetes = errors.New("not a kubernetes:vX.Y.Z image")

// companions are the versions that go with one minor version of Kubernetes.
// The container tags are kubeadm's own, from cmd/kubeadm/app/constants; containerd follows the matrix in its RELEASES.md.
type companions struct{ etcd, coreDNS, pause, crictl, containerd string }

var companionsByMinor = map[string]companions{
	"1.31": {"3.5.24-0", "v1.11.3", "3.10", "v1.31.1", "2.2.10"},
	"1.32": {"3.5.24-0", "v1.11.3", "3.10", "v1.32.0", "2.2.10"},
	"1.33": {"3.5.24-0", "v1.12.0", "3.10", "v1.33.0", "2.2.10"},
	"1.34": {"3.6.5-0", "v1.12.1", "3.10.1", "v1.34.0", "2.2.10"},
	"1.35": {"3.6.6-0", "v1.13.1", "3.10.1", "v1.35.0", "2.2.10"},
	"1.36": {"3.6.8-0", "v1.14.2", "3.10.2", "v1.36.0", "2.2.10"},
	"1.37": {"3.7.0-0", "v1.14.6", "3.10.2", "v1.36.0", "2.3.8"},
}

var versionPattern = regexp.MustCompile(`^v(\d+\.\d+)\.(?:0|[1-9]\d{0,2})$`)

// KubernetesVersion gives "v1.34.3" for "kubernetes:v1.34.3", and ErrNotKubernetes for an image of another name.
func KubernetesVersion(ref string) (string, error) {
	name, version, _ := strings.Cut(ref, ":")
	// In kubernetes:5000/app the first word is a registry.
	if name != kubernetesName || strings.Contains(version, "/") {
		return "", ErrNotKubernetes
	}
	if _, err := findRelease(version); err != nil {
		return "", err
	}
	return version, nil
}

// release is a supported version of Kubernetes.
type release struct {
	version string
	companions
}

func findRelease(version string) (release, error) {
	match := versionPattern.FindStringSubmatch(version)
	if match == nil {
		return release{}, fault.BadInput("%q is not a Kubernetes version: write it as vX.Y.Z, such as v1.34.3", version)
	}
	found, ok := companionsByMinor[match[1]]
	if !ok {
		return release{}, fault.BadInput("Kubernetes %s is not supported: use %s", version, supportedMinors)
	}
	return release{version, found}, nil
}

// programSet is the programs of one KindFiles layer, by their paths on a host.
type programSet struct {
	name  string
	paths []string
}

var programSets = []programSet{
	{"runtime", []string{
		"usr/local/bin/containerd", "usr/local/bin/containerd-shim-runc-v2", "usr/local/bin/ctr",
		"usr/local/bin/runc", "usr/local/bin/crictl",
		"opt/cni/bin/bridge", "opt/cni/bin/host-local", "opt/cni/bin/portmap", "opt/cni/bin/loopback",
	}},
	{"node", []string{"usr/local/bin/kubelet", "usr/local/bin/kubeadm", "usr/local/bin/kubectl"}},
}

// component is a container image that kubeadm needs.
type component struct {
	name        string // also the name of its program
	path        string // below the repository, with the tag
	mastersOnly bool
}

func (c component) fullName() string { return repository + "/" + c.path }

func (r release) pauseComponent() component { return component{"pause", "pause:" + r.pause, false} }

func (r release) components() []component {
	return []component{
		r.pauseComponent(),
		{"kube-proxy", "kube-proxy:" + r.version, false},
		{"coredns", "coredns/coredns:" + r.coreDNS, false},
		{"etcd", "etcd:" + r.etcd, true},
		{"kube-apiserver", "kube-apiserver:" + r.version, true},
		{"kube-controller-manager", "kube-controller-manager:" + r.version, true},
		{"kube-scheduler", "kube-scheduler:" + r.version, true},
	}
}
