//go:build linux

package install

import (
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/labtest"
)

// newHostWithMounts moves the calling test into a mount namespace that ends with it.
func newHostWithMounts(t *testing.T, files ...string) testHost {
	labtest.RequireRoot(t)
	runtime.LockOSThread()
	must(t, syscall.Unshare(syscall.CLONE_NEWNS))
	must(t, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
	return newHost(t, files...)
}

func (h testHost) bind(from, to string) {
	h.t.Helper()
	must(h.t, os.MkdirAll(h.path(to), 0o755))
	must(h.t, syscall.Mount(h.path(from), h.path(to), "", syscall.MS_BIND, ""))
	h.t.Cleanup(func() { _ = syscall.Unmount(h.path(to), syscall.MNT_DETACH) })
}

func TestUndoUnmountsVolumesAndKeepsTheirData(t *testing.T) {
	h := newHostWithMounts(t, "/volume/marker", "/volume/inner/marker", "/other/marker")
	h.bind("/other", kubeletDir+"-neighbour")
	before := h.snapshot()
	h.claim(kubeletDir)
	const volume = kubeletDir + "/pods/a pod/volume"
	h.bind("/other", volume)
	h.bind("/volume", volume)
	h.bind("/other", volume+"/inner")
	h.undoDisk()
	h.looksLike(before)
}

func TestUndoStopsAtABusyMountAndDeletesNothing(t *testing.T) {
	h := newHostWithMounts(t, "/volume/marker")
	blank := h.snapshot()
	h.claim("/etc/kubernetes", kubeletDir)
	must(t, h.write(ours("/etc/ours")))
	h.put("/etc/kubernetes/admin.conf")
	const volume = kubeletDir + "/pods/a/volume"
	h.bind("/volume", volume)
	inUse, err := os.Open(h.path(volume + "/marker"))
	must(t, err)
	defer inUse.Close()
	busy := h.snapshot()

	mentions(t, h.removeFromDisk(h.record()), "cannot unmount "+h.path(volume))
	mentions(t, h.emptyTree(h.record().Trees[1]), "still mounted")
	h.looksLike(busy)
	inUse.Close()
	h.undoDisk()
	h.looksLike(blank)
}

func TestUndoEntersNoMountOnTheUsersDirectories(t *testing.T) {
	h := newHostWithMounts(t, "/early/marker", "/late/marker", kubeletDir+"/late/mine")
	h.bind("/early", kubeletDir+"/early")
	h.claim(kubeletDir)
	h.bind("/late", kubeletDir+"/late")
	h.put(kubeletDir + "/early/added")
	before := h.snapshot()
	h.put(kubeletDir + "/config.yaml")
	h.undoDisk()
	h.looksLike(before)
}

func TestATreeOnItsOwnDiskIsEmptiedAndStaysMounted(t *testing.T) {
	h := newHostWithMounts(t, "/disk/lost+found/1", kubeletDir+"/hidden")
	h.bind("/disk", kubeletDir)
	before := h.snapshot()
	h.claim(kubeletDir)
	h.put(kubeletDir + "/pods/a")
	h.undoDisk()
	h.looksLike(before)

	// The claim never saw what lies beneath the disk.
	must(t, syscall.Unmount(h.path(kubeletDir), 0))
	h.undoDisk()
	equal(t, true, h.exists(kubeletDir+"/hidden"))
}

func TestADiskMountedOnATreeAfterTheClaimKeepsItsData(t *testing.T) {
	h := newHostWithMounts(t, "/disk/marker")
	before := h.snapshot()
	h.claim(kubeletDir)
	h.put(kubeletDir + "/config.yaml")
	h.bind("/disk", kubeletDir)
	h.undoDisk()
	h.looksLike(before)
}

func TestTheAgentsOwnDirectoryIsNotDeletedAcrossAMount(t *testing.T) {
	h := newHostWithMounts(t, "/disk/marker")
	h.claim()
	h.bind("/disk", protocol.StateDir+"/blobs")
	mentions(t, h.removeAgent(), "still mounted")
	equal(t, true, h.exists("/disk/marker"))
}

func TestAWriteThatAReadOnlyDiskRefusedCanBeUndone(t *testing.T) {
	h := newHostWithMounts(t, "/opt/existing")
	h.bind("/opt", "/opt")
	must(t, syscall.Mount("", h.path("/opt"), "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	before := h.snapshot()
	h.claim()
	mentions(t, h.write(ours("/opt/existing"), ours("/opt/added"), ours("/opt/cni/bin/bridge")), "read-only")
	h.undoDisk()
	h.looksLike(before)
}
