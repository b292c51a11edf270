//go:build linux

package mirror

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

var contentPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

// registry reads the catalog for each request, and so is never behind it.
type registry struct{ root string }

func (r registry) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v2/{$}", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /v2/", r.serve)
	return mux
}

func (r registry) serve(w http.ResponseWriter, request *http.Request) {
	match := contentPath.FindStringSubmatch(request.URL.Path)
	if match == nil {
		http.NotFound(w, request)
		return
	}
	catalog, err := protocol.ReadCatalog(filepath.Join(r.root, protocol.CatalogPath))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// containerd names the registry in ns. Another client puts it in front of the repository.
	held := repositoryIn(catalog, request.URL.Query().Get("ns"), match[1])
	find := held.manifest
	if match[2] == "blobs" {
		find = held.part
	}
	found, ok := find(match[3])
	if !ok {
		http.NotFound(w, request)
		return
	}
	var body io.ReadSeeker = bytes.NewReader(found.index)
	if found.index == nil {
		file, err := os.Open(filepath.Join(r.root, protocol.BlobPath(found.digest)))
		if err != nil {
			http.NotFound(w, request)
			return
		}
		defer file.Close()
		// containerd would fail on a file that was cut short, but after a 404 it asks the next master.
		if info, err := file.Stat(); err != nil || info.Size() != found.size {
			http.NotFound(w, request)
			return
		}
		body = file
	}
	w.Header().Set("Content-Type", found.mediaType)
	w.Header().Set("Docker-Content-Digest", found.digest)
	http.ServeContent(w, request, "", time.Time{}, body)
}
