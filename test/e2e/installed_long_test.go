//go:build long

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/labtest"
)

func TestInstalledOutsideTheCheckout(t *testing.T) {
	labtest.RequireRoot(t)
	clone, fromArchive, fromGo := t.TempDir(), t.TempDir(), t.TempDir()
	inClone := func(script string) string {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = clone, append(os.Environ(), "GOBIN="+fromGo, "TARGET="+fromArchive, "PLATFORM=linux_"+runtime.GOARCH)
		return labtest.Run(t, cmd).Must().Stdout
	}
	labtest.Run(t, exec.Command("git", "clone", "--quiet", root, clone)).Must()
	checked := inClone(`make dist >&2; cd dist; sha256sum -c checksums.txt; tar -xzf ./*_$PLATFORM.tar.gz -C "$TARGET"`)
	if strings.Count(checked, ".tar.gz: OK") != 4 {
		t.Fatalf("not four archives:\n%s", checked)
	}
	inClone("go install ./cmd/...")
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}

	c := startHosts(t, clusterfileFor("e2e-installed", []int{11}, []int{21}, ""))
	for _, install := range [][2]string{{"from the archive", fromArchive}, {"by go install", fromGo}} {
		c.step(install[0], func(c cluster) {
			slipway := func(args ...string) {
				cmd := c.Exec(append([]string{filepath.Join(install[1], "slipway")}, args...)...)
				cmd.Dir = install[1]
				labtest.Run(c.t, cmd).Must()
			}
			slipway("apply", "-f", c.Clusterfile)
			c.wantMembers([]int{11}, []int{21})
			slipway("reset", "-c", c.Name, "--yes")
		})
	}
}
