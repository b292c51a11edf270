//go:build linux && long

package ceph

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// realCeph is a Ceph cluster on loopback, whose files are in a temporary directory and whose OSDs are on loop devices.
type realCeph struct {
	*testing.T
	programs, dir, fsid string
	lock                sync.Mutex
	running             map[string]*exec.Cmd
}

// unpackCeph gets Debian's packages, and those that they need and this machine lacks. It installs nothing, so no service starts.
func unpackCeph(t *testing.T) string {
	cache, err := os.UserCacheDir()
	check(t, err)
	root := filepath.Join(cache, "slipway", "ceph-test")
	if _, err := os.Stat(root + "/whole"); err == nil {
		return root
	}
	shell(t, "sh", "-c", "apt-get update -qq || true")
	var packages []string
	simulation := shell(t, "apt-get", "install", "--simulate", "--reinstall", "--no-install-recommends", "ceph-mon", "ceph-mgr", "ceph-osd", "ceph-common")
	for _, match := range regexp.MustCompile(`(?m)^Inst (\S+)`).FindAllStringSubmatch(simulation, -1) {
		packages = append(packages, match[1])
	}
	check(t, os.MkdirAll(root, 0o755))
	shell(t, append([]string{"sh", "-ec", `cd "$1"; root=$2; shift 2; apt-get download -qq "$@"; for deb in *.deb; do dpkg-deb -x "$deb" "$root"; done; touch "$root/whole"`,
		"sh", t.TempDir(), root}, packages...)...)
	return root
}

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// startCeph starts monitors of these names, and a manager.
func startCeph(t *testing.T, monitors ...string) *realCeph {
	c := &realCeph{T: t, programs: unpackCeph(t), dir: t.TempDir(), fsid: uuid(1000), running: map[string]*exec.Cmd{}}
	monmap, addresses := []string{"monmaptool", "--create", "--fsid", c.fsid}, []string{}
	for _, name := range monitors {
		address := fmt.Sprintf("[v2:127.0.0.1:%d]", freePort(t))
		monmap, addresses = append(monmap, "--addv", name, address), append(addresses, address)
	}
	write(t, c.dir+"/ceph.conf", 0, fmt.Appendf(nil, `[global]
fsid = %s
mon_host = %s
public_addr = 127.0.0.1
cluster_addr = 127.0.0.1
ms_bind_msgr1 = false
auth_cluster_required = none
auth_service_required = none
auth_client_required = none
run_dir = %[3]s
admin_socket = ""
crash_dir = %[3]s
keyring = %[3]s/keyring
log_file = %[3]s/$name.log
mon_cluster_log_file = %[3]s/cluster.log
mon_data = %[3]s/host-$id/mon-$id/data
mgr_data = %[3]s
osd_data = %[3]s/osd-$id
erasure_code_dir = %[4]s/ceph/erasure-code
plugin_dir = %[4]s/ceph
osd_class_dir = %[4]s/rados-classes
mgr_module_path = %[5]s/usr/share/ceph/mgr
mgr_initial_modules = ""
mon_allow_pool_size_one = true
mon_data_avail_crit = 0
osd_pool_default_pg_autoscale_mode = off
osd_crush_update_on_start = false
mgr_stats_period = 1
`, c.fsid, strings.Join(addresses, ","), c.dir, c.libraries(), c.programs))
	write(t, c.dir+"/keyring", 0, []byte("[mon.]\nkey = "+testKey+"\n"))
	t.Cleanup(func() {
		for name := range c.running {
			c.stop(name)
		}
	})
	c.run(append(monmap, c.dir+"/monmap")...)
	for _, name := range monitors {
		check(t, os.MkdirAll(c.dir+"/host-"+name+"/mon-"+name, 0o700))
		c.run("ceph-mon", "--mkfs", "-i", name, "--monmap", c.dir+"/monmap")
		c.start("mon", name)
	}
	// This is the pool that later versions of Ceph call .mgr.
	c.run("ceph", "config", "set", "mgr", "mgr/devicehealth/pool_name", managerPool, "--force")
	c.start("mgr", "x")
	return c
}

func (c *realCeph) libraries() string {
	found, _ := filepath.Glob(c.programs + "/usr/lib/*-linux-gnu")
	return found[0]
}

func (c *realCeph) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.programs+"/usr/bin/"+args[0], args[1:]...)
	cmd.Env = []string{
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "CEPH_CONF=" + c.dir + "/ceph.conf", "PYTHONPATH=" + c.programs + "/usr/lib/python3/dist-packages",
		"LD_LIBRARY_PATH=" + strings.Join([]string{c.libraries(), c.libraries() + "/ceph", c.programs + "/lib/" + filepath.Base(c.libraries())}, ":"),
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (c *realCeph) run(args ...string) string {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), realLimit)
	defer cancel()
	text, err := output(c.command(ctx, args...))
	if err != nil {
		c.Fatalf("%q: %v", args, err)
	}
	return strings.TrimSpace(string(text))
}

func (c *realCeph) start(kind, id string) {
	cmd := c.command(context.Background(), "ceph-"+kind, "--foreground", "-i", id)
	check(c.T, cmd.Start())
	c.lock.Lock()
	defer c.lock.Unlock()
	c.running[kind+"."+id] = cmd
}

func (c *realCeph) stop(name string) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if cmd := c.running[name]; cmd != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		delete(c.running, name)
	}
}

func (c *realCeph) addOSD(osdUUID, host, device string) int {
	id := c.run("ceph", "osd", "new", osdUUID)
	check(c.T, os.MkdirAll(c.dir+"/osd-"+id, 0o700))
	check(c.T, os.Symlink(device, c.dir+"/osd-"+id+"/block"))
	c.run("ceph-osd", "--mkfs", "-i", id, "--osd-uuid", osdUUID)
	c.run("ceph", "osd", "crush", "add", "osd."+id, "0.00586", "root=default", "host="+host)
	c.start("osd", id)
	number, err := strconv.Atoi(id)
	check(c.T, err)
	return number
}
