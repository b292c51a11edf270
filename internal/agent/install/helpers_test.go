//go:build linux

package install

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

const kubeletDir = "/var/lib/kubelet"

var owner = protocol.Owner{Cluster: "demo", ClusterID: "one", Role: "master"}

// testHost is a Host in a temporary directory. Start and Undo reach beyond the root, so they are tested in a lab.
type testHost struct {
	Host
	t *testing.T
}

// newHost has the agent, and these files.
func newHost(t *testing.T, files ...string) testHost {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	h := testHost{Host{Root: root}, t}
	h.put(append(files, protocol.AgentPath, "/var/lib/unrelated")...)
	return h
}

// put makes each file hold its own name.
func (h testHost) put(files ...string) {
	h.t.Helper()
	for _, file := range files {
		must(h.t, os.MkdirAll(h.path(filepath.Dir(file)), 0o755))
		must(h.t, os.WriteFile(h.path(file), []byte(file), 0o640))
	}
}

func (h testHost) claim(trees ...string) {
	h.t.Helper()
	must(h.t, h.Claim(protocol.Claim{Owner: owner, Trees: trees}))
}

func (h testHost) write(files ...protocol.File) error { return h.Write(protocol.Write{Files: files}) }

func ours(path string) protocol.File {
	return protocol.File{Path: path, Mode: 0o600, Content: []byte("ours")}
}

func (h testHost) record() *protocol.Record {
	h.t.Helper()
	record, err := h.Inspect()
	must(h.t, err)
	return record
}

// undoDisk runs twice, as it does after an interruption.
func (h testHost) undoDisk() {
	h.t.Helper()
	must(h.t, h.removeFromDisk(h.record()))
	must(h.t, h.removeFromDisk(h.record()))
}

// snapshot gives the mode and content of everything but the agent's own state.
func (h testHost) snapshot() map[string]string {
	h.t.Helper()
	entries := map[string]string{}
	must(h.t, filepath.WalkDir(h.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if path == h.path(protocol.StateDir) {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		entries[strings.TrimPrefix(path, h.Root)] = info.Mode().String() + " " + content
		return nil
	}))
	return entries
}

func (h testHost) looksLike(want map[string]string) {
	h.t.Helper()
	equal(h.t, want, h.snapshot())
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mentions(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("error %v does not mention %q", err, part)
	}
}
