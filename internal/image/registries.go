package image

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// InsecureVariable lists the registries that may use plain HTTP, or a certificate that cannot be verified.
const InsecureVariable = "SLIPWAY_INSECURE_REGISTRIES"

// Registries is how this machine reaches the registries that sealos images are named after.
type Registries struct {
	// LoginFile holds what Login stores. Docker's and Podman's logins count after it.
	LoginFile string
	// Credentials, if set, are used instead.
	Credentials *authn.Basic
	// Insecure treats every registry as InsecureVariable's.
	Insecure bool
}

func (r Registries) trustsBlindly(registry string) bool {
	listed := strings.FieldsFunc(strings.ToLower(os.Getenv(InsecureVariable)), func(c rune) bool { return c == ',' || c == ' ' })
	return r.Insecure || slices.Contains(listed, strings.ToLower(registry))
}

func (r Registries) transport(registry string) (http.RoundTripper, []name.Option) {
	if !r.trustsBlindly(registry) {
		return http.DefaultTransport, nil
	}
	unverified := http.DefaultTransport.(*http.Transport).Clone()
	unverified.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	return unverified, []name.Option{name.Insecure}
}

func (r Registries) locate(ctx context.Context, image string) (name.Reference, []remote.Option, error) {
	full, err := storedName(image)
	if err != nil {
		return nil, nil, err
	}
	registry, _, _ := strings.Cut(full, "/")
	through, naming := r.transport(registry)
	reference, err := name.ParseReference(full, naming...)
	keychain := authn.NewMultiKeychain(r, authn.DefaultKeychain)
	return reference, []remote.Option{remote.WithContext(ctx), remote.WithTransport(stallGuard{time.Minute, through}), remote.WithAuthFromKeychain(keychain)}, err
}

// Open reads an image's manifest. Its layers are downloaded as they are read.
func (r Registries) Open(ctx context.Context, image, arch string) (v1.Image, error) {
	reference, options, err := r.locate(ctx, image)
	if err != nil {
		return nil, err
	}
	opened, err := remote.Image(reference, append(options, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))...)
	if err != nil {
		return nil, fault.BadInput("cannot pull %s for %s: %w", image, arch, err)
	}
	return opened, nil
}

// Describe returns what a name stands for, which may be a list of architectures.
func (r Registries) Describe(ctx context.Context, image string) (*remote.Descriptor, error) {
	reference, options, err := r.locate(ctx, image)
	if err != nil {
		return nil, err
	}
	return remote.Get(reference, options...)
}

// Probe asks, within a few seconds, whether an image can be pulled. The error is bad input if the registry says that it has none such.
func (r Registries) Probe(ctx context.Context, image string) error {
	ctx, cancel := ProbeContext(ctx)
	defer cancel()
	_, err := r.Describe(ctx, image)
	if answer, answered := errors.AsType[*transport.Error](err); answered && answer.StatusCode == http.StatusNotFound {
		return fault.BadInput("%w", err)
	}
	return err
}

// Pull stores an image.
func (s *Store) Pull(ctx context.Context, from Registries, image, arch string, progress Progress) (*Entry, error) {
	opened, err := from.Open(ctx, image, arch)
	if err != nil {
		return nil, err
	}
	return s.Put(ctx, image, arch, opened, progress)
}

// Obtain returns an image from the store, after pulling it if need be.
func (s *Store) Obtain(ctx context.Context, from Registries, image, arch string, progress Progress) (v1.Image, error) {
	if stored, err := s.Named(image, arch); !errors.Is(err, ErrNotFound) {
		return stored, err
	}
	if _, err := s.Pull(ctx, from, image, arch, progress); err != nil {
		return nil, err
	}
	return s.Named(image, arch)
}

// Push sends a stored image to destination. Several architectures go as a list.
func (s *Store) Push(ctx context.Context, to Registries, image, destination string) error {
	variants, err := s.Variants(image)
	if err != nil {
		return err
	}
	reference, options, err := to.locate(ctx, destination)
	if err != nil {
		return err
	}
	// An upload is answered only at its end, which is no stall.
	through, _ := to.transport(reference.Context().RegistryStr())
	options = append(options, remote.WithTransport(through))
	var list v1.ImageIndex = empty.Index
	for _, arch := range slices.Sorted(maps.Keys(variants)) {
		if len(variants) == 1 {
			return remote.Write(reference, variants[arch], options...)
		}
		list = mutate.AppendManifests(list, mutate.IndexAddendum{Add: variants[arch], Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	return remote.WriteIndex(reference, list, options...)
}
