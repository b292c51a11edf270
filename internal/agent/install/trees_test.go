//go:build linux

package install

import (
	"os"
	"testing"
)

func TestUndoKeepsWhatATreeHeldAtTheClaim(t *testing.T) {
	h := newHost(t, "/etc/kubernetes/audit.yaml", "/etc/kubernetes/oidc/ca.crt", "/etc/kubernetes/caf\xe9/men\xfa", "/srv/precious")
	before := h.snapshot()
	trees := []string{"/etc/kubernetes", kubeletDir, "/var/lib/etcd/member"}
	h.claim(trees...)
	must(t, h.write(ours("/etc/kubernetes/audit.yaml"), ours("/etc/kubernetes/pki/ca.key")))
	h.put("/etc/kubernetes/admin.conf", "/etc/kubernetes/oidc/cache", kubeletDir+"/pods/a/b", "/var/lib/etcd/member/wal/0")
	must(t, os.Symlink(h.path("/srv"), h.path(kubeletDir+"/link")))
	// A later claim must not take Kubernetes' files for the user's.
	h.claim(trees...)
	h.undoDisk()
	h.looksLike(before)
}

func TestATreeThatWasALinkIsEmptiedAndStaysOne(t *testing.T) {
	h := newHost(t, "/data/kubelet/mine", "/data/other")
	must(t, os.Symlink("../../data/kubelet", h.path(kubeletDir)))
	before := h.snapshot()
	h.claim(kubeletDir)
	h.put(kubeletDir + "/pods/a")
	h.undoDisk()
	h.looksLike(before)
}

func TestUndoFollowsNoLinkThatTheClaimDidNotSurvey(t *testing.T) {
	t.Run("made later", func(t *testing.T) {
		h := newHost(t, "/data/precious")
		before := h.snapshot()
		h.claim(kubeletDir)
		must(t, os.Symlink("../../data", h.path(kubeletDir)))
		h.undoDisk()
		h.looksLike(before)
	})
	t.Run("dangling at the time", func(t *testing.T) {
		h := newHost(t)
		must(t, os.Symlink("../../data", h.path(kubeletDir)))
		h.claim(kubeletDir)
		h.put("/data/precious")
		before := h.snapshot()
		h.undoDisk()
		h.looksLike(before)
	})
}
