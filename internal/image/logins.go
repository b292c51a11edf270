package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/renameio/v2"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const loginsVersion = 1

// logins is Docker's config.json with a version.
type logins struct {
	Version int                         `json:"version"`
	Auths   map[string]authn.AuthConfig `json:"auths"`
}

func (r Registries) readLogins() (logins, error) {
	stored := logins{loginsVersion, map[string]authn.AuthConfig{}}
	data, err := os.ReadFile(r.LoginFile)
	if errors.Is(err, fs.ErrNotExist) {
		return stored, nil
	}
	if err == nil && json.Unmarshal(data, &stored) != nil {
		// The library's message may quote a password.
		err = fault.BadInput("%s is damaged: delete it and log in again", r.LoginFile)
	}
	if err == nil && stored.Version != loginsVersion {
		err = fault.BadInput("%s has format %d and this slipway reads format %d: use a newer slipway", r.LoginFile, stored.Version, loginsVersion)
	}
	return stored, err
}

func (r Registries) editLogins(edit func(map[string]authn.AuthConfig) error) error {
	lock, err := lockFile(r.LoginFile+".lock", 0)
	if err != nil {
		return err
	}
	defer lock.Close()
	stored, err := r.readLogins()
	if err != nil {
		return err
	}
	if err := edit(stored.Auths); err != nil {
		return err
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return renameio.WriteFile(r.LoginFile, data, 0o600)
}

// Resolve makes Registries an authn.Keychain.
func (r Registries) Resolve(target authn.Resource) (authn.Authenticator, error) {
	if r.Credentials != nil {
		return r.Credentials, nil
	}
	stored, err := r.readLogins()
	if login, found := stored.Auths[target.RegistryStr()]; found {
		return authn.FromConfig(login), err
	}
	return authn.Anonymous, err
}

func registryNamed(text string, options ...name.Option) (name.Registry, error) {
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "https://"), "http://"), "/")
	registry, err := name.NewRegistry(host, options...)
	if err != nil {
		return registry, fault.BadInput("a registry is named as HOST or HOST:PORT")
	}
	return registry, nil
}

// Login stores the Credentials once the registry has accepted them.
func (r Registries) Login(ctx context.Context, host string) error {
	registry, err := registryNamed(host)
	if err != nil {
		return err
	}
	through, naming := r.transport(registry.Name())
	registry, _ = registryNamed(host, naming...)
	if err := tryLogin(ctx, registry, r.Credentials, stallGuard{time.Minute, through}); err != nil {
		return fault.BadInput("cannot log in to %s: %w", registry, err)
	}
	return r.editLogins(func(auths map[string]authn.AuthConfig) error {
		auths[registry.RegistryStr()] = authn.AuthConfig{Username: r.Credentials.Username, Password: r.Credentials.Password}
		return nil
	})
}

func tryLogin(ctx context.Context, registry name.Registry, login authn.Authenticator, through http.RoundTripper) error {
	authorized, err := transport.NewWithContext(ctx, registry, login, through, nil)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s://%s/v2/", registry.Scheme(), registry.RegistryStr()), nil)
	if err != nil {
		return err
	}
	response, err := authorized.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return transport.CheckError(response, http.StatusOK)
}

// Logout forgets the login of one registry.
func (r Registries) Logout(host string) error {
	registry, err := registryNamed(host)
	if err != nil {
		return err
	}
	return r.editLogins(func(auths map[string]authn.AuthConfig) error {
		if _, found := auths[registry.RegistryStr()]; !found {
			return fault.BadInput("slipway is not logged in to %s", registry)
		}
		delete(auths, registry.RegistryStr())
		return nil
	})
}

// LogoutAll forgets every login.
func (r Registries) LogoutAll() error {
	return r.editLogins(func(auths map[string]authn.AuthConfig) error {
		clear(auths)
		return nil
	})
}
