//go:build linux

package lab

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const (
	recordFile    = "lab.json"
	recordVersion = 1
)

// record names everything of a lab that lies outside its directory. Each thing is recorded before
// it is made, so Down finds it whenever a run was killed.
type record struct {
	Version int          `json:"version"`
	ID      string       `json:"id"`
	Cgroups cgroup       `json:"cgroups"`
	Hosts   []hostRecord `json:"hosts"`
	// SitesDirs are the places where commands run by Exec may have stored host keys.
	SitesDirs []string `json:"sitesDirs"`
}

type hostRecord struct {
	IP netip.Addr `json:"ip"`
	VM bool       `json:"vm"`
	// RootFS is the cached file system that the host's disk overlays, or the image of a VM.
	RootFS  string  `json:"rootfs"`
	Account account `json:"account"`
}

func readRecord(dir string) (record, error) {
	path := filepath.Join(dir, recordFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return record{}, err
	}
	var r record
	// Unmarshal carries on past a field of the wrong type, so a newer format still yields its version.
	err = json.Unmarshal(data, &r)
	if r.Version > recordVersion {
		return record{}, fault.Refused("%s has format %d, and this slipway knows only %d: use a newer slipway", path, r.Version, recordVersion)
	}
	if err != nil {
		return record{}, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func (r record) write(dir string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, recordFile), data, 0o600, renameio.WithTempDir(dir))
}
