//go:build linux

package podnet

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/apiconn"
	"github.com/slipway-k8s/slipway/internal/agent/config"
)

const (
	// The Node cannot become Ready before we have seen it, so retries start out quick.
	quickRetry   = 300 * time.Millisecond
	quickRetries = 200
	slowRetry    = 3 * time.Second

	silenceLimit = 9 * time.Second
	answerLimit  = 30 * time.Second
	watchLength  = 5 * time.Minute
)

// watcher keeps a nodeSet in step with the API, and leaves it alone while the API is away.
type watcher struct {
	client  *http.Client
	server  netip.AddrPort
	subnets []netip.Prefix
	nodes   *nodeSet
}

func newWatcher(cfg config.Config, nodes *nodeSet) *watcher {
	server := netip.AddrPortFrom(cfg.APIAddress(), cfg.APIPort)
	transport := &http.Transport{
		ResponseHeaderTimeout: answerLimit,
		DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			tlsConfig, err := apiconn.TLSConfig(cfg.Credentials)
			if err != nil {
				return nil, err
			}
			conn, err := apiconn.Dial(ctx, server, silenceLimit)
			if err != nil {
				return nil, err
			}
			secured := tls.Client(conn, tlsConfig)
			ctx, cancel := context.WithTimeout(ctx, answerLimit)
			defer cancel()
			if err := secured.HandshakeContext(ctx); err != nil {
				conn.Close()
				return nil, err
			}
			return secured, nil
		},
	}
	client := &http.Client{Transport: transport, Timeout: watchLength + answerLimit}
	return &watcher{client: client, server: server, subnets: cfg.PodNetwork.Subnets, nodes: nodes}
}

func (w *watcher) run(ctx context.Context) {
	defer w.client.CloseIdleConnections()
	var version, logged string
	for failures := 0; ; {
		var err error
		if version == "" {
			version, err = w.list(ctx)
		}
		if err == nil {
			version, err = w.watch(ctx, version)
		}
		if ctx.Err() != nil {
			return
		}
		if err == nil || version != "" {
			failures, logged = 0, ""
		}
		if err != nil {
			version = ""
			failures++
			// The next attempt may reach a better master, and reads the credentials anew.
			w.client.CloseIdleConnections()
			if cause := rootCause(err).Error(); cause != logged {
				slog.Warn("cannot follow nodes", "error", err)
				logged = cause
			}
		}
		pause := quickRetry
		if failures > quickRetries {
			pause = slowRetry
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// rootCause strips the local port and the like, which differ on every attempt.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// list replaces the set and returns the resource version to watch from.
func (w *watcher) list(ctx context.Context) (string, error) {
	nodes := map[string]node{}
	query := url.Values{"limit": {"250"}}
	for {
		var page struct {
			Metadata struct {
				ResourceVersion string `json:"resourceVersion"`
				Continue        string `json:"continue"`
			} `json:"metadata"`
			Items []nodeObject `json:"items"`
		}
		if err := w.get(ctx, query, func(body *json.Decoder) error { return body.Decode(&page) }); err != nil {
			return "", err
		}
		for _, item := range page.Items {
			nodes[item.Metadata.Name] = item.node(w.subnets)
		}
		if page.Metadata.Continue == "" {
			if count := len(nodes); w.nodes.replace(nodes) {
				slog.Info("listed nodes", "count", count)
			}
			return page.Metadata.ResourceVersion, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

// watch applies events until the stream ends. It returns the last resource version it saw,
// which is empty if the server never began the stream.
func (w *watcher) watch(ctx context.Context, from string) (string, error) {
	query := url.Values{
		"watch":               {"true"},
		"resourceVersion":     {from},
		"allowWatchBookmarks": {"true"},
		"timeoutSeconds":      {strconv.Itoa(int(watchLength.Seconds()))},
	}
	var version string
	err := w.get(ctx, query, func(body *json.Decoder) error {
		version = from
		for {
			var event struct {
				Type   string          `json:"type"`
				Object json.RawMessage `json:"object"`
			}
			if err := body.Decode(&event); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if event.Type == "ERROR" {
				return fmt.Errorf("the watch ended with %s", event.Object)
			}
			var object nodeObject
			if err := json.Unmarshal(event.Object, &object); err != nil {
				return err
			}
			switch event.Type {
			case "ADDED", "MODIFIED":
				w.nodes.put(object.Metadata.Name, object.node(w.subnets))
			case "DELETED":
				w.nodes.remove(object.Metadata.Name)
			}
			version = object.Metadata.ResourceVersion
		}
	})
	return version, err
}

func (w *watcher) get(ctx context.Context, query url.Values, read func(*json.Decoder) error) error {
	target := url.URL{Scheme: "https", Host: w.server.String(), Path: "/api/v1/nodes", RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "slipway-agent")
	response, err := w.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the API server answered %s", response.Status)
	}
	return read(json.NewDecoder(response.Body))
}
