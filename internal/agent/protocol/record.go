// Package protocol is what slipway and the agent on a host say to each other, as JSON.
package protocol

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Places on every host.
const (
	AgentPath  = "/usr/local/bin/slipway-agent"
	StateDir   = "/var/lib/slipway"
	RecordPath = StateDir + "/host.json"
)

// RecordVersion is the current format of Record.
const RecordVersion = 1

// BlobPath is where a host holds the layer, or other blob, with this digest.
func BlobPath(digest string) string {
	return path.Join(StateDir, "blobs", strings.ReplaceAll(digest, ":", "-"))
}

// Stage is how far a host has come.
type Stage string

// The stages, in order.
const (
	Claimed Stage = "claimed"
	Joined  Stage = "joined"
	Leaving Stage = "leaving"
)

// Owner says whose host this is.
type Owner struct {
	Cluster   string `json:"cluster"`
	ClusterID string `json:"clusterID"`
	Role      string `json:"role"`
}

// Record lists what Slipway did to a host. What undo needs is written before the change
// itself; Stage, Layers and a Service's Digest are written after it.
type Record struct {
	Version int `json:"version"`
	Owner
	Stage Stage `json:"stage"`
	// Agent is the digest of the agent program.
	Agent       string          `json:"agent"`
	Layers      []string        `json:"layers,omitempty"`
	Services    []ServiceRecord `json:"services,omitempty"`
	Files       []FileRecord    `json:"files,omitempty"`
	Directories []string        `json:"directories,omitempty"`
	Trees       []Tree          `json:"trees,omitempty"`
	// Sysctls hold the values from before.
	Sysctls []Sysctl `json:"sysctls,omitempty"`
	// Adopted means that sealos made the host a node.
	Adopted bool `json:"adopted,omitempty"`
	// Done are the keys of what is done only once, and Undo the scripts that take it back, the last first.
	Done []string `json:"done,omitempty"`
	Undo []Undo   `json:"undo,omitempty"`
	// ImageSets are the digests of those that the host holds whole. Only inspect fills them in, from the Catalog.
	ImageSets []string `json:"imageSets,omitempty"`
}

// Undo takes back the script with this Key.
type Undo struct {
	Key string `json:"key"`
	Script
}

// ServiceRecord is a systemd unit and the digest of the settings that it last started with.
type ServiceRecord struct {
	Unit   string `json:"unit"`
	Digest string `json:"digest,omitempty"`
}

// FileRecord is a file that Slipway wrote.
type FileRecord struct {
	Path string `json:"path"`
	// Source is the layer or unit that the file belongs to, if any.
	Source string `json:"source,omitempty"`
	// Replaced means that a file was there before, and is kept beside this one.
	Replaced bool `json:"replaced,omitempty"`
}

// Tree is a directory that Kubernetes fills. Undo removes all of it but the paths in Kept.
type Tree struct {
	Path string   `json:"path"`
	Kept []string `json:"kept,omitempty"`
	// LinkedTo and Mounted say how Path led to a data disk at the claim. Undo enters no other.
	LinkedTo string `json:"linkedTo,omitempty"`
	Mounted  bool   `json:"mounted,omitempty"`
}

// Sysctl is a kernel setting.
type Sysctl struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// DecodeRecord refuses a format from a later release.
func DecodeRecord(data []byte) (*Record, error) {
	var record Record
	if err := json.Unmarshal(data, &record); err != nil {
		return nil, fmt.Errorf("%s: %w", RecordPath, err)
	}
	if record.Version != RecordVersion {
		return nil, fmt.Errorf("%s has format %d and this slipway reads format %d: use a newer slipway", RecordPath, record.Version, RecordVersion)
	}
	return &record, nil
}

// ServiceDigest is empty for a unit that has not been started.
func (r *Record) ServiceDigest(unit string) string {
	for _, service := range r.Services {
		if service.Unit == unit {
			return service.Digest
		}
	}
	return ""
}

// SetService notes the digest that a unit runs with.
func (r *Record) SetService(unit, digest string) {
	r.Services = slices.DeleteFunc(r.Services, func(service ServiceRecord) bool { return service.Unit == unit })
	r.Services = append(r.Services, ServiceRecord{Unit: unit, Digest: digest})
}

// Revision is a key that, once done, undoes the note of every other revision of that key.
func Revision(key, revision string) string { return key + revisionMark + revision }

const revisionMark = " = "

// MarkDone notes a key.
func (r *Record) MarkDone(key string) {
	if base, _, revised := strings.Cut(key, revisionMark); revised {
		r.Done = slices.DeleteFunc(r.Done, func(other string) bool { return strings.HasPrefix(other, base+revisionMark) })
	}
	r.Done = append(r.Done, key)
}

// Unused reports that nothing has been installed since the claim.
func (r *Record) Unused() bool { return len(r.Layers) == 0 && len(r.Services) == 0 && len(r.Done) == 0 }
