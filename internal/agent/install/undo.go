//go:build linux

package install

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/daemon"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

// Undo returns the host to how the claim found it. The record goes last, so it can run again.
func (h Host) Undo() error {
	record, err := h.load()
	if errors.Is(err, fs.ErrNotExist) {
		return h.removeAgent()
	}
	if err != nil {
		return err
	}
	if err := h.Mark(protocol.Mark{Stage: protocol.Leaving}); err != nil {
		return err
	}
	for _, step := range []func(*protocol.Record) error{stopServices, removeNetwork, h.restoreSysctls, h.removeFromDisk} {
		if err := step(record); err != nil {
			return err
		}
	}
	if err := run("systemctl", "daemon-reload"); err != nil {
		return err
	}
	if err := os.Remove(h.path(protocol.RecordPath)); err != nil {
		return err
	}
	return h.removeAgent()
}

func (h Host) removeAgent() error {
	return errors.Join(h.emptyTree(protocol.Tree{Path: protocol.StateDir}), ignoreMissing(os.Remove(h.path(protocol.AgentPath))))
}

func installed(record *protocol.Record, unit string) bool {
	return slices.ContainsFunc(record.Services, func(s protocol.ServiceRecord) bool { return s.Unit == unit })
}

func stopServices(record *protocol.Record) error {
	for _, unit := range []string{protocol.KubeletUnit, protocol.ContainerdUnit, protocol.AgentUnit} {
		// A sealos image may have brought another container runtime.
		if unit == protocol.ContainerdUnit && (installed(record, unit) || len(record.Undo) > 0) {
			removePods()
		}
		if !installed(record, unit) {
			continue
		}
		if err := stopUnit(unit); err != nil {
			return err
		}
		_ = run("systemctl", "reset-failed", unit) // fails for a unit that systemd has forgotten
	}
	return nil
}

// removePods lets containerd take down each pod with its network, then ends whatever is left:
// shims and containers outlive containerd by design. Anything that survives shows as a busy mount.
func removePods() {
	if run("systemctl", "start", protocol.ContainerdUnit) == nil || run("systemctl", "cat", protocol.ContainerdUnit) != nil {
		_ = run("crictl", "--timeout=20s", "rmp", "--force", "--all")
	}
	_ = run("systemctl", "kill", "--signal=SIGKILL", "kubepods.slice", protocol.ContainerdUnit)
	_ = run("systemctl", "stop", "kubepods.slice")
}

func removeNetwork(record *protocol.Record) error {
	if installed(record, protocol.KubeletUnit) {
		if err := removeServiceRules(); err != nil {
			return err
		}
	}
	return daemon.Cleanup(config.Path)
}

func (h Host) restoreSysctls(record *protocol.Record) error {
	for _, sysctl := range record.Sysctls {
		if err := h.writeSysctl(sysctl); err != nil {
			return err
		}
	}
	return nil
}

// removeFromDisk deletes nothing until every mount is gone: an image's scripts would not stop at one.
func (h Host) removeFromDisk(record *protocol.Record) error {
	for _, tree := range record.Trees {
		if err := h.unmountTree(tree); err != nil {
			return err
		}
	}
	if err := h.runUndoScripts(record); err != nil {
		return err
	}
	if err := h.removeFiles(record); err != nil {
		return err
	}
	for _, tree := range record.Trees {
		if err := h.emptyTree(tree); err != nil {
			return err
		}
	}
	return h.removeDirectories(record)
}
