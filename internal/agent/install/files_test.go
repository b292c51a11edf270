//go:build linux

package install

import (
	"os"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

func TestUndoBringsBackReplacedFilesAndRemovesTheRest(t *testing.T) {
	h := newHost(t, "/etc/crictl.yaml", "/etc/dotfiles/real", "/root/.kube/config", "/usr/bin/kubectl")
	must(t, os.Symlink("dotfiles/real", h.path("/etc/linked")))
	before := h.snapshot()
	h.claim()
	files := []protocol.File{
		ours("/etc/crictl.yaml"), ours("/etc/linked"), ours("/opt/new/deep/file"),
		{Path: "/usr/bin/kubectl", LinkTo: "elsewhere"},
		{Path: "/root/.kube/config", LinkTo: "admin.conf", OnlyIfAbsent: true},
	}
	must(t, h.write(files...))
	must(t, h.write(files...))

	during := h.snapshot()
	equal(t, "-rw------- ours", during["/etc/crictl.yaml"])
	equal(t, "-rw------- ours", during["/opt/new/deep/file"])
	equal(t, "Lrwxrwxrwx elsewhere", during["/usr/bin/kubectl"])
	equal(t, before["/etc/dotfiles/real"], during["/etc/dotfiles/real"])
	equal(t, before["/root/.kube/config"], during["/root/.kube/config"])
	h.undoDisk()
	h.looksLike(before)
}

func TestACreatedDirectoryStaysOnceTheUserHasAFileInIt(t *testing.T) {
	h := newHost(t)
	h.claim()
	must(t, h.write(ours("/opt/cni/bin/bridge")))
	h.put("/opt/cni/notes")
	h.undoDisk()
	equal(t, true, h.exists("/opt/cni/notes"))
	equal(t, false, h.exists("/opt/cni/bin"))
}

func TestAnInterruptedWriteCanBeRepeatedOrUndone(t *testing.T) {
	const replaced, added = "/etc/replaced", "/opt/new/added"
	setAside := func(h testHost) { must(h.t, h.makeRoom("", replaced, added)) }
	for name, interrupt := range map[string]func(testHost){
		"recorded only": func(h testHost) {
			setAside(h)
			must(h.t, os.Rename(h.path(replaced+originalSuffix), h.path(replaced)))
			must(h.t, os.RemoveAll(h.path("/opt")))
		},
		"original set aside": setAside,
		"half written":       func(h testHost) { setAside(h); h.put(replaced+partialSuffix, added+partialSuffix) },
		"written and undone": func(h testHost) { must(h.t, h.write(ours(replaced), ours(added))); h.undoDisk() },
	} {
		for then, repeat := range map[string]bool{"repeated": true, "undone": false} {
			t.Run(name+", then "+then, func(t *testing.T) {
				h := newHost(t, replaced)
				before := h.snapshot()
				h.claim()
				interrupt(h)
				if repeat {
					must(t, h.write(ours(replaced), protocol.File{Path: added, LinkTo: "target"}))
					equal(t, "-rw------- ours", h.snapshot()[replaced])
					equal(t, "Lrwxrwxrwx target", h.snapshot()[added])
				}
				h.undoDisk()
				h.looksLike(before)
			})
		}
	}
}

func TestAWriteWithSomethingInItsWayLosesNothing(t *testing.T) {
	for name, files := range map[string][]string{
		"a directory at the path":    {"/etc/app/config/mine"},
		"a file as its directory":    {"/etc/app"},
		"another set-aside original": {"/etc/app/config", "/etc/app/config" + originalSuffix},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, files...)
			before := h.snapshot()
			h.claim()
			mentions(t, h.write(ours("/etc/app/config")), "/etc/app")
			h.looksLike(before)
			h.undoDisk()
			h.looksLike(before)
		})
	}
}
