//go:build linux

package install

import (
	"archive/tar"
	"os"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

func script(shell string) protocol.Script {
	return protocol.Script{Name: "the script", Dir: "/", Shell: shell, Limit: time.Minute}
}

func (h testHost) read(file string) string {
	content, _ := os.ReadFile(h.path(file))
	return string(content)
}

func TestAScriptRunsUntilItHasSucceededOnceAndIsUndoneLastFirst(t *testing.T) {
	h := newHost(t)
	h.claim()
	first := protocol.Once{Key: "first", Script: script("echo -n 1 >>trace; test -e ready || { echo not ready; exit 3; }"), Undo: new(script("echo -n a >>trace"))}
	mentions(t, h.Once(first), "not ready\nthe script failed: exit status 3")
	h.put("/ready")
	must(t, h.Once(first))
	must(t, h.Once(first))
	mentions(t, h.Once(protocol.Once{Key: "second", Script: script("false"), Undo: new(script("echo -n b >>trace; false"))}), "exit status 1")
	h.undoDisk()
	equal(t, "11ba", h.read("/trace"))
}

func TestAFailedUndoScriptStopsTheCleanUp(t *testing.T) {
	h := newHost(t)
	h.claim()
	must(t, h.write(ours("/etc/file")))
	must(t, h.Once(protocol.Once{Key: "init", Undo: new(script("test -e mended"))}))
	mentions(t, h.removeFromDisk(h.record()), "exit status 1")
	equal(t, true, h.exists("/etc/file"))
	h.put("/mended")
	h.undoDisk()
	equal(t, false, h.exists("/etc/file"))
}

func TestAScriptIsEndedAtItsLimit(t *testing.T) {
	h := newHost(t)
	h.claim()
	endless := script("sleep 600 & wait")
	endless.Limit = 50 * time.Millisecond
	mentions(t, h.Once(protocol.Once{Key: "endless", Script: endless}), "--command-timeout")
}

func TestAPatchCannotWriteThroughALinkOfTheRootfs(t *testing.T) {
	h := newHost(t, "/etc/passwd")
	h.claim("/data")
	link := h.upload(&tar.Header{Name: "etc", Typeflag: tar.TypeSymlink, Linkname: h.path("/etc")})
	must(t, h.Unpack(protocol.Unpack{Key: "rootfs", Dir: "/data/rootfs", Archives: []string{link.Digest}}))
	mentions(t, h.Unpack(protocol.Unpack{Key: "patch", Dir: "/data/rootfs", Archives: []string{h.upload(program("etc/passwd")).Digest}}), "escapes")
	mentions(t, h.Unpack(protocol.Unpack{Key: "edit", Dir: "/data/rootfs", Files: []protocol.File{ours("etc/passwd")}}), "escapes")
	equal(t, "/etc/passwd", h.read("/etc/passwd"))
}
