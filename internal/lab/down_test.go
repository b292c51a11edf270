//go:build linux

package lab_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/labtest"
)

func TestDownLeavesNothing(t *testing.T) {
	l := labtest.New(t, oneHost("test-lab-down"))
	adoptOrphans(t)
	const joinThenRun = `for dir in $CGROUPS; do echo $$ >$dir/cgroup.procs; done; exec "$@"`
	up := l.WithEnv("CGROUPS="+strings.Join(lab.NewCgroup(t, "test-lab-caller"), " ")).Outside("lab", "up", "-f", l.Clusterfile)
	up.Path, up.Args = "/bin/sh", append([]string{"sh", "-ec", joinThenRun, "sh"}, up.Args...)
	labtest.Run(t, up).Must()

	otherHome := t.TempDir()
	realSite := filepath.Join(otherHome, "sites", "other")
	must(t, os.MkdirAll(realSite, 0o700))
	const visit = `site=$SLIPWAY_HOME/sites/$SLIPWAY_SITE; mkdir -p $site; setsid sleep 600 >/dev/null 2>&1 & printf %s $site`
	site := labtest.Run(t, l.WithEnv("SLIPWAY_HOME="+otherHome).Exec("sh", "-c", visit)).Must().Stdout
	shell := l.HostCommand(oneIP, "sh", "-c", "echo started; exec sleep 600")
	startAndReadLine(t, shell)
	if len(liveChildren()) < 3 || !exists(site) {
		t.Fatalf("the checks see too little of a running lab: %v", liveChildren())
	}

	l.Down()
	_ = shell.Wait()
	assertNothingLeft(t, l)
	equal(t, "the lab's site exists", exists(site), false)
	equal(t, "another site exists", exists(realSite), true)
	contains(t, labtest.Run(t, l.Outside("lab", "down", "-c", l.Name)).Must().Stderr, "no lab named")
}

func TestAKilledUpCanBeRemovedOrResumed(t *testing.T) {
	l := labtest.New(t, oneHost("test-lab-killed"))
	adoptOrphans(t)
	random := rand.New(rand.NewPCG(1, 2))
	host := filepath.Join(lab.LabsDir, l.Name, "host-10-77-0-11")
	// Milestones spread the kills over the run however fast this machine is.
	milestones := []string{
		filepath.Dir(host), filepath.Dir(host) + "/net", host + "/disk", host + "/boot.log",
		host + "/init.pid", host + "/disk/upper/etc/ssh/ssh_host_ed25519_key",
	}
	for i, milestone := range milestones {
		up := l.Outside("lab", "up", "-f", l.Clusterfile)
		must(t, up.Start())
		eventually(t, milestone+" exists", func() bool { return exists(milestone) })
		time.Sleep(time.Duration(random.Int64N(int64(10 * time.Millisecond))))
		must(t, up.Process.Kill())
		_ = up.Wait()
		if i%2 == 1 {
			l.Up()
			mustLogIn(t, l, oneIP+":22", "root", ssh.Password("secret"))
		}
		l.Down()
		assertNothingLeft(t, l)
	}
}

func TestConcurrentUpsBootOneHost(t *testing.T) {
	l := labtest.New(t, oneHost("test-lab-concurrent"))
	adoptOrphans(t)
	ups := []*exec.Cmd{l.Outside("lab", "up", "-f", l.Clusterfile), l.Outside("lab", "up", "-f", l.Clusterfile)}
	for _, up := range ups {
		must(t, up.Start())
	}
	for _, up := range ups {
		must(t, up.Wait())
	}
	equal(t, "hosts", len(liveChildren()), 1)

	t.Run("and down does not delete across a mount", func(t *testing.T) {
		precious, target := t.TempDir(), filepath.Join(lab.LabsDir, l.Name, "host-10-77-0-11", "mounted")
		must(t, os.WriteFile(precious+"/file", nil, 0o600))
		must(t, os.Mkdir(target, 0o700))
		must(t, unix.Mount(precious, target, "", unix.MS_BIND, ""))
		result := labtest.Run(t, l.Outside("lab", "down", "-c", l.Name))
		must(t, unix.Unmount(target, 0))
		contains(t, result.MustExit(1).Stderr, target)
		equal(t, "the mounted file exists", exists(precious+"/file"), true)
	})
	l.Down()
	assertNothingLeft(t, l)
}

// adoptOrphans makes whatever the test's commands leave running a child of this process.
func adoptOrphans(t *testing.T) {
	must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	t.Cleanup(func() { must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)) })
}

func liveChildren() []string {
	var children []string
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		name, rest, _ := strings.Cut(string(stat), ") ")
		if fields := strings.Fields(rest); len(fields) > 1 && fields[0] != "Z" && fields[1] == strconv.Itoa(os.Getpid()) {
			children = append(children, name+")")
		}
	}
	return children
}

// assertNothingLeft covers namespaces too, since only a process or a mount can keep one.
func assertNothingLeft(t *testing.T, l *labtest.Lab) {
	t.Helper()
	eventually(t, fmt.Sprint("every process has ended: ", liveChildren()), func() bool {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG, nil)
		return pid < 0 && errors.Is(err, unix.ECHILD)
	})
	dir := filepath.Join(lab.LabsDir, l.Name)
	equal(t, dir+" exists", exists(dir), false)
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	must(t, err)
	equal(t, "something is mounted in "+dir, bytes.Contains(mounts, []byte(dir+"/")), false)

	// Other tests have labs too, so a cgroup is a leftover only if no lab's record claims it.
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, _ error) error {
		if !strings.HasPrefix(entry.Name(), "slipway-lab-") {
			return nil
		}
		if !isClaimed(path) && exists(path) {
			t.Errorf("cgroup %s is left", path)
		}
		return fs.SkipDir
	})
}

func isClaimed(cgroup string) bool {
	records, _ := filepath.Glob(lab.LabsDir + "/*/lab.json")
	return slices.ContainsFunc(records, func(path string) bool {
		record, _ := os.ReadFile(path)
		return bytes.Contains(record, []byte(cgroup))
	})
}
