// Package state holds what Slipway stores: the operator's home directory and each cluster's record.
package state

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/slipway-k8s/slipway/internal/image"
)

const (
	// HomeVariable moves the home directory from ~/.slipway.
	HomeVariable = "SLIPWAY_HOME"
	// SiteVariable names a separate set of host keys and cluster records inside the home.
	// A lab rehearses real names and addresses, so it must not share those with the real hosts.
	SiteVariable = "SLIPWAY_SITE"
)

// Home is the operator's state directory.
type Home struct {
	root string
	site string
}

// OpenHome creates the home if needed. An empty dir means $SLIPWAY_HOME, then ~/.slipway.
func OpenHome(dir string) (Home, error) {
	if dir == "" {
		dir = os.Getenv(HomeVariable)
	}
	if dir == "" {
		userHome, err := os.UserHomeDir()
		if err != nil {
			return Home{}, fmt.Errorf("set %s: %w", HomeVariable, err)
		}
		dir = filepath.Join(userHome, ".slipway")
	}
	root, err := filepath.Abs(dir)
	if err != nil {
		return Home{}, err
	}
	home := Home{root: root, site: root}
	if site := os.Getenv(SiteVariable); site != "" {
		home.site = filepath.Join(home.SitesDir(), filepath.Base(site))
	}
	return home, os.MkdirAll(root, 0o700)
}

// ImageDir is the image store, which all sites share.
func (h Home) ImageDir() string { return filepath.Join(h.root, "images") }

// Registries is how to reach those of sealos images, with the logins that the home holds.
func (h Home) Registries() image.Registries {
	return image.Registries{LoginFile: filepath.Join(h.root, "auth.json")}
}

// SitesDir holds one directory for each value of $SLIPWAY_SITE.
func (h Home) SitesDir() string { return filepath.Join(h.root, "sites") }

// KnownHosts is the file of trusted host keys.
func (h Home) KnownHosts() string { return filepath.Join(h.site, "known_hosts") }

// LogDir holds one log for each run.
func (h Home) LogDir() string { return filepath.Join(h.site, "logs") }

func (h Home) clusterDir(name string) string { return filepath.Join(h.site, "clusters", name) }
