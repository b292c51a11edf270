package hostprep

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
)

var demo = Needs{
	Name:     "demo",
	Packages: []Package{{Program: "tool", Apt: "tool-deb", Dnf: "tool-rpm", Zypper: "tool-suse"}},
	Modules:  []string{"disk"},
	Files:    []File{{Path: "/etc/identity", Content: "new", OnlyIfAbsent: true}, {Path: "/etc/daemon.conf", Content: "setting", Reader: "daemon.service"}},
	Units:    []string{"tool.service"},
}

func fileLine(path, content string) string {
	return fmt.Sprintf("file %x %s\n", sha256.Sum256([]byte(content)), path)
}

func TestOnlyWhatAHostLacksIsPlanned(t *testing.T) {
	files := fileLine("/etc/identity", "the host's own") + fileLine("/etc/daemon.conf", "setting") + fileLine("/etc/modules-load.d/slipway-demo.conf", "disk\n")
	for name, host := range map[string]struct {
		answers  string
		actions  []string
		obstacle string
	}{
		"a blank host": {answers: "manager apt-get\nmissing tool\nunloaded disk\nstopped tool.service\n", actions: []string{
			"install tool-deb", "write /etc/identity, /etc/daemon.conf, /etc/modules-load.d/slipway-demo.conf", "load kernel module disk", "enable and start tool.service",
		}},
		"a prepared host":                  {answers: files + "manager apt-get\nmore-modules linux-modules-extra-6\n"},
		"a prepared host of another kind":  {answers: files + "manager \n"},
		"dnf":                              {answers: files + "manager dnf\nmissing tool\n", actions: []string{"install tool-rpm"}},
		"zypper":                           {answers: files + "manager zypper\nmissing tool\n", actions: []string{"install tool-suse"}},
		"a package that is half installed": {answers: files + "manager apt-get\nunfinished tool-deb\n", actions: []string{"install tool-deb"}},
		"an edited file":                   {answers: files + fileLine("/etc/daemon.conf", "edited"), actions: []string{"write /etc/daemon.conf"}},
		"a file that was never read":       {answers: files + fileLine("/run/slipway-demo.unread", ""), actions: []string{"write /etc/daemon.conf"}},
		"a module in a package": {
			answers: files + "manager apt-get\nmore-modules linux-modules-extra-6\nunknown disk\n", actions: []string{"install linux-modules-extra-6", "load kernel module disk"},
		},
		"a module in no package": {answers: "manager apt-get\nmissing tool\nunknown disk\n", obstacle: "the module disk"},
		"SUSE's small kernel":    {answers: "manager zypper\nunknown disk\n", obstacle: "kernel-default-base"},
		"no package manager":     {answers: "manager \nmissing tool\n", obstacle: "demo needs tool"},
	} {
		plan := preparation{storagetest.Node(1), demo}.plan(parseSurvey(host.answers))
		obstacles := fmt.Sprint(plan.Obstacles)
		if got := storagetest.Details(plan); !slices.Equal(got, host.actions) || !strings.Contains(obstacles, host.obstacle) || (host.obstacle == "") != (obstacles == "[]") {
			t.Errorf("%s: got %q and %s", name, got, obstacles)
		}
	}
}

func TestANodeThatIsNotConnectedIsPassedOver(t *testing.T) {
	if plan, err := Plan(t.Context(), storagetest.Node(1), demo); err != nil || len(plan.Actions) > 0 {
		t.Errorf("got %+v, %v", plan, err)
	}
}
