//go:build linux

package daemon

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// nodeAPI stands in for the API's list and watch of Nodes. A resource version is a count of events.
type nodeAPI struct {
	forbidden atomic.Bool
	requests  atomic.Int32

	mu      sync.Mutex
	nodes   map[string]string
	events  []string
	expired int // Watches from before this version are refused.
	changed chan struct{}
}

func newNodeAPI() *nodeAPI {
	return &nodeAPI{nodes: map[string]string{}, changed: make(chan struct{})}
}

func (api *nodeAPI) put(name string, podCIDRs []string, internalIPs ...string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	cidrs, _ := json.Marshal(podCIDRs)
	addresses := fmt.Sprintf(`{"type":"Hostname","address":%q},{"type":"ExternalIP","address":"203.0.113.9"}`, name)
	for _, addr := range internalIPs {
		addresses += fmt.Sprintf(`,{"type":"InternalIP","address":%q}`, addr)
	}
	kind := "ADDED"
	if api.nodes[name] != "" {
		kind = "MODIFIED"
	}
	api.nodes[name] = fmt.Sprintf(`{"metadata":{"name":%q,"resourceVersion":"%d"},"spec":{"podCIDRs":%s},"status":{"addresses":[%s]}}`,
		name, len(api.events)+1, cidrs, addresses)
	api.publish(kind, api.nodes[name])
}

func (api *nodeAPI) remove(name string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	delete(api.nodes, name)
	api.publish("DELETED", fmt.Sprintf(`{"metadata":{"name":%q,"resourceVersion":"%d"}}`, name, len(api.events)+1))
}

// removeAndCompact deletes a Node so that only a new list can tell.
func (api *nodeAPI) removeAndCompact(name string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	delete(api.nodes, name)
	api.expired = len(api.events) + 1
	api.publish("BOOKMARK", "{}")
}

func (api *nodeAPI) publish(kind, object string) {
	api.events = append(api.events, fmt.Sprintf(`{"type":%q,"object":%s}`, kind, object))
	close(api.changed)
	api.changed = make(chan struct{})
}

func (api *nodeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api.requests.Add(1)
	switch query := r.URL.Query(); {
	case api.forbidden.Load():
		w.WriteHeader(http.StatusForbidden)
	case query.Get("watch") == "true":
		version, _ := strconv.Atoi(query.Get("resourceVersion"))
		api.watch(w, r, version)
	default:
		api.list(w, query.Get("continue"))
	}
}

// list gives two Nodes to a page.
func (api *nodeAPI) list(w http.ResponseWriter, from string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	var items []string
	next := ""
	for _, name := range slices.Sorted(maps.Keys(api.nodes)) {
		if len(items) == 2 {
			next = name
			break
		}
		if name >= from {
			items = append(items, api.nodes[name])
		}
	}
	fmt.Fprintf(w, `{"metadata":{"resourceVersion":"%d","continue":%q},"items":[%s]}`, len(api.events), next, strings.Join(items, ","))
}

func (api *nodeAPI) watch(w http.ResponseWriter, r *http.Request, version int) {
	for {
		api.mu.Lock()
		events, changed, expired := api.events[version:], api.changed, version < api.expired
		api.mu.Unlock()
		if expired {
			fmt.Fprintln(w, `{"type":"ERROR","object":{"kind":"Status","status":"Failure","reason":"Expired","code":410}}`)
			return
		}
		fmt.Fprintln(w, strings.Join(events, "\n"))
		w.(http.Flusher).Flush()
		version += len(events)
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}
