package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const probeTimeout = 4 * time.Second

// ErrNoSuchRelease means that the Kubernetes source was reached and has no such version.
var ErrNoSuchRelease = errors.New("no such Kubernetes release")

// Sources is where the upstream releases are. A mirror must keep upstream's paths below each base.
type Sources struct {
	Kubernetes, Containerd, Runc, CNI, Crictl string // base URLs
	// Registry is HOST[:PORT][/PATH], with http:// before it if it has no TLS.
	Registry string
	// StallTimeout is how long a download may deliver nothing. Zero means a minute.
	StallTimeout time.Duration
}

// Setting is one source as the user sets it.
type Setting struct {
	Flag, Variable, Upstream string
	Value                    *string
}

// Settings lists the sources, each pointing at its field of s.
func (s *Sources) Settings() []Setting {
	const github = "https://github.com/"
	return []Setting{
		{"kubernetes-url", "SLIPWAY_KUBERNETES_URL", "https://dl.k8s.io/release", &s.Kubernetes},
		{"containerd-url", "SLIPWAY_CONTAINERD_URL", github + "containerd/containerd/releases/download", &s.Containerd},
		{"runc-url", "SLIPWAY_RUNC_URL", github + "opencontainers/runc/releases/download", &s.Runc},
		{"cni-url", "SLIPWAY_CNI_URL", github + "containernetworking/plugins/releases/download", &s.CNI},
		{"crictl-url", "SLIPWAY_CRICTL_URL", github + "kubernetes-sigs/cri-tools/releases/download", &s.Crictl},
		{"registry", "SLIPWAY_REGISTRY", repository, &s.Registry},
	}
}

// SourcesFromEnv gives upstream, except where a variable names a mirror.
func SourcesFromEnv() Sources {
	var sources Sources
	for _, setting := range sources.Settings() {
		*setting.Value = fromEnv(setting.Variable, setting.Upstream)
	}
	return sources
}

func fromEnv(variable, upstream string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv(variable)), upstream)
}

// BaseURL gives upstream, unless the variable names a mirror.
func BaseURL(variable, upstream string) (*url.URL, error) {
	base, ok := parseWebURL(fromEnv(variable, upstream))
	if !ok {
		return nil, fault.BadInput("%s must be an https:// or http:// URL", variable)
	}
	return base, nil
}

func parseWebURL(address string) (*url.URL, bool) {
	u, err := url.Parse(address)
	return u, err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http")
}

// ProbeContext ends after the few seconds that a plan may spend on asking upstream.
func ProbeContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("no answer within %s", probeTimeout))
}

// Probe asks, within a few seconds, whether the version can be downloaded.
func (s Sources) Probe(ctx context.Context, version string) error {
	if _, err := findRelease(version); err != nil {
		return err
	}
	if err := s.validate(); err != nil {
		return err
	}
	ctx, cancel := ProbeContext(ctx)
	defer cancel()
	_, err := s.client().checksum(ctx, s.kubernetesAsset(version, "amd64", "kubeadm"))
	if errors.Is(err, ErrHTTPNotFound) {
		return fault.BadInput("%w: %s: %w", ErrNoSuchRelease, version, err)
	}
	return err
}

// validate quotes no value, since a URL may hold a password.
func (s Sources) validate() error {
	for _, setting := range s.Settings() {
		if setting.Value == &s.Registry {
			if _, err := s.reference("pause:latest"); err != nil {
				return fault.BadInput("--%s or %s must have the form [http://]HOST[:PORT][/PATH]", setting.Flag, setting.Variable)
			}
		} else if _, ok := parseWebURL(*setting.Value); !ok {
			return fault.BadInput("--%s or %s must be an https:// or http:// URL", setting.Flag, setting.Variable)
		}
	}
	return nil
}

// reference locates a container image in the registry. Strict validation keeps a name from falling to Docker Hub.
func (s Sources) reference(path string) (name.Reference, error) {
	options := []name.Option{name.StrictValidation}
	location, plain := strings.CutPrefix(strings.TrimPrefix(s.Registry, "https://"), "http://")
	if plain {
		options = append(options, name.Insecure)
	}
	return name.ParseReference(strings.TrimRight(location, "/")+"/"+path, options...)
}
