//go:build linux

package podnet

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const (
	networkName = "slipway"
	bridgeName  = "slipway0"
	configName  = "10-slipway.conflist"
)

// Dirs are the CNI's directories.
type Dirs struct {
	// Config is where the container runtime looks for networks.
	Config string
	// Leases is where host-local keeps a directory for each network.
	Leases string
}

type cniList struct {
	CNIVersion string      `json:"cniVersion"`
	Name       string      `json:"name"`
	Plugins    []cniPlugin `json:"plugins"`
}

type cniPlugin struct {
	Type             string          `json:"type"`
	Bridge           string          `json:"bridge,omitempty"`
	IsDefaultGateway bool            `json:"isDefaultGateway,omitempty"`
	ForceAddress     bool            `json:"forceAddress,omitempty"`
	HairpinMode      bool            `json:"hairpinMode,omitempty"`
	MTU              int             `json:"mtu,omitempty"`
	IPAM             cniIPAM         `json:"ipam,omitzero"`
	Capabilities     cniCapabilities `json:"capabilities,omitzero"`
}

type cniIPAM struct {
	Type    string       `json:"type"`
	DataDir string       `json:"dataDir"`
	Ranges  [][]cniRange `json:"ranges"`
}

type cniRange struct {
	Subnet netip.Prefix `json:"subnet"`
}

type cniCapabilities struct {
	PortMappings bool `json:"portMappings"`
}

// syncCNIConfig asks nothing of the plugins that needs iptables or nft, except for a pod with
// host ports: bridge does not masquerade, and portmap returns at once when it has no mappings.
func syncCNIConfig(dirs Dirs, podCIDRs []netip.Prefix, mtu int) error {
	ipam := cniIPAM{Type: "host-local", DataDir: dirs.Leases}
	for _, cidr := range podCIDRs {
		ipam.Ranges = append(ipam.Ranges, []cniRange{{Subnet: cidr}})
	}
	wanted, err := json.MarshalIndent(cniList{CNIVersion: "1.0.0", Name: networkName, Plugins: []cniPlugin{
		// forceAddress lets the bridge follow a Node that registered again and got another range.
		{Type: "bridge", Bridge: bridgeName, IsDefaultGateway: true, ForceAddress: true, HairpinMode: true, MTU: mtu, IPAM: ipam},
		{Type: "portmap", Capabilities: cniCapabilities{PortMappings: true}},
	}}, "", "  ")
	if err != nil {
		return err
	}
	wanted = append(wanted, '\n')
	path := filepath.Join(dirs.Config, configName)
	if found, err := os.ReadFile(path); err == nil && bytes.Equal(found, wanted) {
		return nil
	}
	if err := os.MkdirAll(dirs.Config, 0o755); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, wanted, 0o644, renameio.WithTempDir(dirs.Config)); err != nil {
		return err
	}
	slog.Info("wrote CNI config", "path", path, "podCIDRs", podCIDRs, "mtu", mtu)
	return nil
}

func removeCNIFiles(dirs Dirs) error {
	return errors.Join(os.RemoveAll(filepath.Join(dirs.Config, configName)), os.RemoveAll(filepath.Join(dirs.Leases, networkName)))
}
