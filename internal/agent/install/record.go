//go:build linux

// Package install is the agent's side of bootstrap: it changes the host it runs on, keeps a
// record of each change, and undoes them by that record.
package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

// Host is a machine whose file system starts at Root.
type Host struct{ Root string }

func (h Host) path(absolute string) string { return filepath.Join(h.Root, absolute) }

func (h Host) exists(absolute string) bool {
	_, err := os.Lstat(h.path(absolute))
	return err == nil
}

func (h Host) load() (*protocol.Record, error) {
	data, err := os.ReadFile(h.path(protocol.RecordPath))
	if err != nil {
		return nil, err
	}
	return protocol.DecodeRecord(data)
}

func (h Host) save(record *protocol.Record) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return replaceFile(h.path(protocol.RecordPath), 0o600, append(data, '\n'))
}

func (h Host) lock() (unlock func(), err error) {
	return lockedfile.MutexAt(h.path(protocol.StateDir + "/host.lock")).Lock()
}

// create starts the record, unless there is one.
func (h Host) create(owner protocol.Owner) error {
	if err := os.MkdirAll(h.path(protocol.StateDir), 0o700); err != nil {
		return err
	}
	unlock, err := h.lock()
	if err != nil {
		return err
	}
	defer unlock()
	if h.exists(protocol.RecordPath) {
		return nil
	}
	return h.save(&protocol.Record{Version: protocol.RecordVersion, Owner: owner, Stage: protocol.Claimed})
}

// update edits the record while other agent processes wait.
func (h Host) update(edit func(*protocol.Record) error) error {
	unlock, err := h.lock()
	if err != nil {
		return err
	}
	defer unlock()
	record, err := h.load()
	if err != nil {
		return err
	}
	if err := edit(record); err != nil {
		return err
	}
	return h.save(record)
}

// Claim starts the record, noting what each tree already holds. It never takes another's host.
func (h Host) Claim(claim protocol.Claim) error {
	agent, err := fileDigest(h.path(protocol.AgentPath))
	if err != nil {
		return err
	}
	if err := h.create(claim.Owner); err != nil {
		return err
	}
	return h.update(func(record *protocol.Record) error {
		// A create that was interrupted before it stored its identity comes back with a new one.
		if record.Unused() && record.Cluster == claim.Owner.Cluster {
			record.Owner = claim.Owner
		}
		if record.Owner != claim.Owner {
			return fmt.Errorf("this host is already a %s of cluster %s (%s)", record.Role, record.Cluster, record.ClusterID)
		}
		record.Agent, record.Adopted = agent, record.Adopted || claim.Adopted
		for _, dir := range claim.Directories {
			h.noteMissingParents(record, dir+"/.")
		}
		for _, path := range claim.Trees {
			if slices.ContainsFunc(record.Trees, func(tree protocol.Tree) bool { return tree.Path == path }) {
				continue
			}
			tree, err := h.surveyTree(path, claim.Adopted)
			if err != nil {
				return err
			}
			record.Trees = append(record.Trees, tree)
			h.noteMissingParents(record, path)
		}
		return nil
	})
}

// Mark records the host's stage.
func (h Host) Mark(mark protocol.Mark) error {
	return h.update(func(record *protocol.Record) error {
		record.Stage = mark.Stage
		return nil
	})
}

// Inspect returns the record, less the layers and services that have lost a file since, and with the image sets that are whole.
func (h Host) Inspect() (*protocol.Record, error) {
	record, err := h.load()
	if err != nil {
		return nil, err
	}
	for _, file := range record.Files {
		if file.Source != "" && !h.exists(file.Path) {
			record.Layers = slices.DeleteFunc(record.Layers, func(layer string) bool { return layer == file.Source })
			record.Services = slices.DeleteFunc(record.Services, func(s protocol.ServiceRecord) bool { return s.Unit == file.Source })
		}
	}
	record.ImageSets = h.wholeSets()
	return record, nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
