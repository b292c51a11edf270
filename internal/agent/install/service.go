//go:build linux

package install

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

const statusNoSuchUnit = 5

// Start enables and runs a unit. The digest is recorded last, so an interrupted change is made again.
func (h Host) Start(start protocol.Start) error {
	// A unit that has lost a file may have been started without it, and so counts as changed.
	record, err := h.Inspect()
	if err != nil {
		return err
	}
	verb := "start"
	if record.ServiceDigest(start.Unit) != start.Digest {
		if !start.KeepRunning {
			verb = "restart"
		}
		if err := h.recordService(start.Unit, ""); err != nil {
			return err
		}
	}
	if err := h.writeFiles(start.Files, start.Unit); err != nil {
		return err
	}
	for _, module := range start.Modules {
		_ = run("modprobe", module) // fails for one that is built in, on a host with no module files
	}
	for _, sysctl := range start.Sysctls {
		if err := h.setSysctl(sysctl); err != nil {
			return err
		}
	}
	// enable also reloads the unit files.
	if err := run("systemctl", "enable", start.Unit); err != nil {
		return err
	}
	_ = run("systemctl", "reset-failed", start.Unit) // fails for a unit that has never run
	if err := run("systemctl", verb, start.Unit); err != nil {
		journal, _ := exec.Command("journalctl", "--no-pager", "--output=cat", "--lines=10", "--unit", start.Unit).Output()
		return fmt.Errorf("%w\n%s", err, journal)
	}
	return h.recordService(start.Unit, start.Digest)
}

func (h Host) recordService(unit, digest string) error {
	return h.update(func(record *protocol.Record) error {
		record.SetService(unit, digest)
		return nil
	})
}

func (h Host) sysctlPath(key string) string {
	return h.path("/proc/sys/" + strings.ReplaceAll(key, ".", "/"))
}

func (h Host) setSysctl(sysctl protocol.Sysctl) error {
	current, err := os.ReadFile(h.sysctlPath(sysctl.Key))
	before := string(bytes.TrimSpace(current))
	if err != nil || before == sysctl.Value {
		return ignoreMissing(err)
	}
	err = h.update(func(record *protocol.Record) error {
		if !slices.ContainsFunc(record.Sysctls, func(s protocol.Sysctl) bool { return s.Key == sysctl.Key }) {
			record.Sysctls = append(record.Sysctls, protocol.Sysctl{Key: sysctl.Key, Value: before})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return h.writeSysctl(sysctl)
}

func (h Host) writeSysctl(sysctl protocol.Sysctl) error {
	return ignoreMissing(os.WriteFile(h.sysctlPath(sysctl.Key), []byte(sysctl.Value), 0))
}

// stopUnit succeeds for a unit that does not exist, and stops one that runs though its file is gone.
func stopUnit(unit string) error {
	err := run("systemctl", "stop", unit)
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != statusNoSuchUnit) {
		return err
	}
	// For a unit with no file, disable fails after it has removed the links.
	if err := run("systemctl", "disable", unit); err != nil && run("systemctl", "cat", unit) == nil {
		return err
	}
	return nil
}

func run(program string, args ...string) error {
	cmd := exec.Command(program, args...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(output))
	}
	return nil
}
