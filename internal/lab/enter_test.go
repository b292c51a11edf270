//go:build linux

package lab_test

import (
	"bufio"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/labtest"
)

func TestInsideALab(t *testing.T) {
	shared := labtest.Start(t, oneHost("test-lab-inside"))
	for name, test := range map[string]func(*testing.T, *labtest.Lab){
		"exec keeps the caller's surroundings": execKeepsSurroundings,
		"exec becomes the command":             execBecomesTheCommand,
		"shell runs as root on the host":       shellRunsOnTheHost,
		"the network has no way out":           networkHasNoWayOut,
		"the kernel is shielded":               kernelIsShielded,
		"the host can run containers":          hostCanRunContainers,
	} {
		t.Run(name, func(t *testing.T) { test(t, shared.For(t)) })
	}
}

func execKeepsSurroundings(t *testing.T, l *labtest.Lab) {
	cmd := l.Exec("sh", "-c", "pwd; cat; echo oops >&2; exit 42")
	cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader("input")
	result := labtest.Run(t, cmd).MustExit(42)
	equal(t, "stdout", result.Stdout, cmd.Dir+"\ninput")
	equal(t, "stderr", result.Stderr, "oops\n")

	cmd = l.Exec("/usr/bin/env")
	cmd.Env = []string{"ODD=a b'c"}
	if env := labtest.Run(t, cmd).Must().Stdout; !regexp.MustCompile(`^ODD=a b'c\nSLIPWAY_SITE=lab-test-lab-inside-\w+\n$`).MatchString(env) {
		t.Errorf("environment: %q", env)
	}
	contains(t, labtest.Run(t, l.Exec("no-such-program")).MustExit(2).Stderr, "no-such-program")
	contains(t, l.Slipway("lab", "down", "-c", l.Name).MustExit(3).Stderr, "inside lab")
}

func execBecomesTheCommand(t *testing.T, l *labtest.Lab) {
	cmd := l.Exec("sh", "-c", "echo $$; exec sleep 600")
	equal(t, "pid", startAndReadLine(t, cmd), strconv.Itoa(cmd.Process.Pid))
	l.OnHost(oneIP, "true").Must() // The running command does not hold the lab's lock.
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	equal(t, "end", cmd.ProcessState.String(), "signal: killed")
}

func shellRunsOnTheHost(t *testing.T, l *labtest.Lab) {
	cmd := l.HostCommand(oneIP, "sh", "-c", "id -u; hostname; cat /proc/1/comm -; exit 9")
	cmd.Stdin = strings.NewReader("input")
	equal(t, "output", labtest.Run(t, cmd).MustExit(9).Stdout, "0\nhost-10-77-0-11\nsystemd\ninput")
	const place = "cat /proc/PID/cgroup; readlink /proc/PID/ns/*"
	equal(t, "cgroups and namespaces",
		l.Sh(oneIP, strings.ReplaceAll(place, "PID", "$$")), l.Sh(oneIP, strings.ReplaceAll(place, "PID", "1")))
	l.OnHost(oneIP, "no-such-program").MustExit(127)
	l.OnHost("10.77.0.99", "true").MustExit(2)

	cmd = l.HostCommand(oneIP)
	cmd.Stdin = strings.NewReader("echo $0")
	equal(t, "with no command", labtest.Run(t, cmd).Must().Stdout, "bash\n")

	cmd = l.HostCommand(oneIP, "sh", "-c", "echo started; exec sleep 600")
	startAndReadLine(t, cmd)
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	_ = cmd.Wait()
	equal(t, "status after SIGTERM", cmd.ProcessState.ExitCode(), 128+int(syscall.SIGTERM))
}

func networkHasNoWayOut(t *testing.T, l *labtest.Lab) {
	rows := func(path string, header int) []string {
		return strings.Split(strings.TrimSpace(labtest.Run(t, l.Exec("cat", path)).Must().Stdout), "\n")[header:]
	}
	routes := rows("/proc/net/route", 1)
	// The interface, then 10.77.0.0 and no gateway, in little-endian hexadecimal.
	if len(routes) != 1 || !strings.HasPrefix(routes[0], "br0\t00004D0A\t00000000\t") {
		t.Errorf("routes: %q", routes)
	}
	var cables int
	for _, row := range rows("/proc/net/dev", 2) {
		if strings.HasPrefix(strings.TrimSpace(row), "v") {
			cables++
		}
	}
	equal(t, "cables", cables, 1)
	equal(t, "the host's live links", l.Sh(oneIP, "ip -brief link show up | grep -o '^[a-z0-9]*' | xargs"), "lo eth0")
}

// kernelIsShielded only reads: trying the changes would harm this machine if the shield were broken.
func kernelIsShielded(t *testing.T, l *labtest.Lab) {
	for _, process := range []string{"1", "self"} {
		field := func(name string) string { return l.Sh(oneIP, "sed -n 's/^"+name+"://p' /proc/"+process+"/status") }
		bounding, err := strconv.ParseUint(field("CapBnd"), 16, 64)
		must(t, err)
		const forbidden = 1<<unix.CAP_SYS_TIME | 1<<unix.CAP_SYS_MODULE | 1<<unix.CAP_SYS_BOOT | 1<<unix.CAP_SYS_RAWIO
		equal(t, "forbidden capabilities of "+process, bounding&forbidden, 0)
		equal(t, "seccomp mode of "+process, field("Seccomp"), "2")
	}
	mountOf := func(path string) []string {
		return strings.FieldsFunc(l.Sh(oneIP, "findmnt -no FSTYPE,VFS-OPTIONS -T "+path+" | tail -1"), func(r rune) bool { return r == ' ' || r == ',' })
	}
	for path, want := range map[string]string{
		"/proc/sys/vm/swappiness":        "ro",
		"/sys/kernel":                    "ro",
		"/proc/sys/net/ipv4/ip_forward":  "rw",
		"/proc/sys/kernel/panic":         "tmpfs",
		"/proc/sys/vm/overcommit_memory": "tmpfs",
		"/proc/swaps":                    "tmpfs",
	} {
		if got := mountOf(path); !slices.Contains(got, want) {
			t.Errorf("%s is mounted %v, not %s", path, got, want)
		}
	}
	equal(t, "disks", l.Sh(oneIP, "find /dev -type b; ls /sys/block; tail -n +2 /proc/partitions"), "")
}

func hostCanRunContainers(t *testing.T, l *labtest.Lab) {
	equal(t, "systemd", l.Sh(oneIP, "systemctl is-system-running --wait"), "running")
	equal(t, "propagation of /", l.Sh(oneIP, "findmnt -no PROPAGATION /"), "shared")
	l.Sh(oneIP, "test -c /dev/kmsg")
	l.Sh(oneIP, "cd /var/tmp; mkdir l u w m; mount -t overlay overlay -o lowerdir=l,upperdir=u,workdir=w m; touch m/file")
	equal(t, "a unit's limit", l.Sh(oneIP, `systemd-run --quiet --scope --unit=limited --property=TasksMax=17 \
		find /sys/fs/cgroup -path '*/limited.scope/pids.max' -exec cat {} +`), "17")
}

func startAndReadLine(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	return strings.TrimSpace(line)
}
