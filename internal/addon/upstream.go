package addon

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/image"
)

// ErrNoSuchVersion means that upstream was reached and does not have the version.
var ErrNoSuchVersion = errors.New("no such version")

// Probe asks, within a few seconds, whether upstream has the add-on's manifest or first chart. It asks no registry.
// A version that upstream lacks is bad input, and an upstream that cannot be reached is not.
func Probe(ctx context.Context, ref Ref) (err error) {
	if err := ref.validate(); err != nil {
		return err
	}
	ctx, cancel := image.ProbeContext(ctx)
	defer cancel()
	if first := catalog[ref.Name][0]; first.isChart() {
		_, _, err = upstream{}.locateChart(ctx, first, ref.Version)
	} else {
		_, err = downloadManifest(ctx, first, ref.Version)
	}
	if errors.Is(err, ErrNoSuchVersion) {
		return fault.BadInput("%s: %w", ref, err)
	}
	return err
}

// upstream keeps the index of each chart repository that it has read.
type upstream map[site]chartIndex

type chartIndex struct {
	Entries map[string][]struct {
		Version string   `json:"version"`
		Digest  string   `json:"digest"`
		URLs    []string `json:"urls"`
	} `json:"entries"`
}

func (u upstream) download(ctx context.Context, p part, version string) ([]byte, error) {
	if !p.isChart() {
		return downloadManifest(ctx, p, version)
	}
	address, digest, err := u.locateChart(ctx, p, version)
	if err != nil {
		return nil, err
	}
	chart, err := image.Fetch(ctx, address.String())
	if err != nil {
		return nil, err
	}
	if actual := fmt.Sprintf("%x", sha256.Sum256(chart)); actual != digest {
		return nil, fmt.Errorf("%s is corrupt: its checksum is %s, and the repository's index has %q", address.Redacted(), actual, digest)
	}
	return chart, nil
}

func downloadManifest(ctx context.Context, p part, version string) ([]byte, error) {
	base, err := image.BaseURL(p.site.variable, p.site.upstream)
	if err != nil {
		return nil, err
	}
	manifest, err := image.Fetch(ctx, base.JoinPath(strings.ReplaceAll(p.path, "VERSION", version)).String())
	if errors.Is(err, image.ErrHTTPNotFound) {
		return nil, fmt.Errorf("%w: %w", ErrNoSuchVersion, err)
	}
	return manifest, err
}

func (u upstream) locateChart(ctx context.Context, p part, version string) (address *url.URL, digest string, err error) {
	base, err := image.BaseURL(p.site.variable, p.site.upstream)
	if err != nil {
		return nil, "", err
	}
	indexURL := base.JoinPath("index.yaml")
	index, read := u[p.site]
	if !read {
		text, err := image.Fetch(ctx, indexURL.String())
		if err != nil {
			return nil, "", err
		}
		if err := yaml.Unmarshal(text, &index); err != nil {
			return nil, "", fmt.Errorf("%s is not the index of a chart repository: %w", indexURL.Redacted(), err)
		}
		u[p.site] = index
	}
	for _, entry := range index.Entries[p.chartName()] {
		if strings.TrimPrefix(entry.Version, "v") != version || len(entry.URLs) == 0 {
			continue
		}
		if address, err = indexURL.Parse(entry.URLs[0]); err != nil {
			return nil, "", fmt.Errorf("%s: %w", indexURL.Redacted(), err)
		}
		// An index may lead to another site, which must not get this one's password.
		if address.User == nil && address.Scheme == base.Scheme && address.Host == base.Host {
			address.User = base.User
		}
		return address, entry.Digest, nil
	}
	return nil, "", fmt.Errorf("%w: %s lists no %s %s", ErrNoSuchVersion, indexURL.Redacted(), p.chartName(), version)
}
