package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const cacheVersion = 1

// cache lets a verb that is given only a name find the cluster. Unlike the record on the
// masters, its Clusterfile keeps the secrets that were given inline.
type cache struct {
	Version     int    `json:"version"`
	ID          string `json:"id"`
	Clusterfile string `json:"clusterfile"`
}

func (h Home) cachePath(name string) string { return filepath.Join(h.clusterDir(name), "cluster.json") }

// KubeconfigPath is where the cluster's admin kubeconfig is kept.
func (h Home) KubeconfigPath(name string) string {
	return filepath.Join(h.clusterDir(name), "kubeconfig")
}

// Remember stores a cluster's hosts and logins.
func (h Home) Remember(id string, cluster *clusterfile.Cluster) error {
	text, err := cluster.Marshal()
	if err != nil {
		return err
	}
	data, err := json.Marshal(cache{Version: cacheVersion, ID: id, Clusterfile: string(text)})
	if err != nil {
		return err
	}
	return writePrivate(h.cachePath(cluster.Name), data)
}

// Recall returns what Remember stored, or no cluster.
func (h Home) Recall(name string) (id string, cluster *clusterfile.Cluster, err error) {
	path := h.cachePath(name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || !isName(name) {
		return "", nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	var stored cache
	if err := json.Unmarshal(data, &stored); err != nil {
		return "", nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := checkVersion(path, stored.Version, cacheVersion); err != nil {
		return "", nil, err
	}
	cluster, err = clusterfile.Parse(path, []byte(stored.Clusterfile))
	return stored.ID, cluster, err
}

// SaveKubeconfig stores the admin kubeconfig at KubeconfigPath.
func (h Home) SaveKubeconfig(name string, kubeconfig []byte) error {
	return writePrivate(h.KubeconfigPath(name), kubeconfig)
}

// Forget removes what is kept of a cluster. Nothing is kept under an empty name.
func (h Home) Forget(name string) error {
	if !isName(name) {
		return nil
	}
	return os.RemoveAll(h.clusterDir(name))
}

// isName is false for text that would lead to any other directory than one cluster's.
func isName(name string) bool {
	return filepath.IsLocal(name) && name == filepath.Base(name) && name != "."
}

// ClusterNames lists the clusters that can be recalled.
func (h Home) ClusterNames() []string {
	entries, _ := os.ReadDir(h.clusterDir(""))
	var names []string
	for _, entry := range entries {
		if _, err := os.Stat(h.cachePath(entry.Name())); err == nil {
			names = append(names, entry.Name())
		}
	}
	return names
}

func writePrivate(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // there is something to clean up only after another error
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
