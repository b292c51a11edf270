package processor

import (
	"context"
	"fmt"
	"time"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/wait"
)

// StorageStatus is a cluster's storage provider. Version and Classes are empty if they cannot be read.
type StorageStatus struct {
	Provider string   `json:"provider"`
	Version  string   `json:"version"`
	Classes  []string `json:"classes"`
}

// DatabaseStatus is a Postgres document's database. The objects that it names are in its namespace.
type DatabaseStatus struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Instances int    `json:"instances"`
	Ready     int    `json:"ready"`
	// Primary is a pod.
	Primary string `json:"primary"`
	// Secret holds the owner's login, and ConfigMap all these names.
	Secret    string `json:"secret"`
	ConfigMap string `json:"configMap"`
	// Service leads to the primary, and ReadOnlyService to the standbys.
	Service         string `json:"service"`
	ReadOnlyService string `json:"readOnlyService"`
}

func (s *session) addStorageStatus(ctx context.Context, status *Status) {
	if spec := s.desired.Storage; spec != nil {
		status.Storage = &StorageStatus{Provider: string(spec.Provider), Classes: []string{}}
	}
	if s.live.APIErr != nil {
		return
	}
	for _, part := range s.parts() {
		found, err := s.statusOf(ctx, part)
		if err != nil {
			found.Problems = append(found.Problems, err.Error())
		}
		if s.pending(part.addon) {
			found.Problems = append(found.Problems, "its last change failed or was interrupted; run `slipway apply`")
		}
		for _, problem := range found.Problems {
			status.Healthy, status.Problems = false, append(status.Problems, fmt.Sprintf("%s: %s", part.Name(), problem))
		}
		status.Warnings = append(status.Warnings, found.Warnings...)
		for _, database := range found.Databases {
			status.Databases = append(status.Databases, DatabaseStatus(database))
		}
		if part.addon != addon.CloudNativePG {
			status.Storage.Version, status.Storage.Classes = found.Version, append(status.Storage.Classes, found.Classes...)
		}
	}
}

func (s *session) statusOf(ctx context.Context, part part) (storage.Status, error) {
	site, err := s.newSite(ctx, s.hosts[s.live.Serving[0]], s.storageNodes(s.live.Nodes, nil), s.shelf(s.live.Serving))
	if err != nil {
		return storage.Status{}, err
	}
	ctx, cancel := statusLimit.Context(ctx)
	defer cancel()
	return part.Status(ctx, site)
}

var statusLimit = wait.Limit{Duration: 30 * time.Second}
