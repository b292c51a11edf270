//go:build linux && long

package longhorn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/labtest"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/hostprep"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/pkg/bootstrap"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const (
	vmIP          = "10.77.0.21"
	vmClusterfile = `apiVersion: apps.sealos.io/v1beta1
kind: Cluster
metadata: {name: test-longhorn-host}
spec:
  image: ["kubernetes:v1.34.3"]
  ssh: {passwd: secret}
  hosts: [{ips: [` + vmIP + `], roles: [master]}]
`
	// Longhorn's engine exports a volume through tgt, as this does. A greedy multipathd takes disks that have only one path.
	exportVolume = `printf 'defaults {\n find_multipaths greedy\n}\n' >/etc/multipath.conf
apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends multipath-tools tgt
systemctl start multipathd tgt; truncate -s 32M /var/volume; mke2fs -q -t ext4 /var/volume
tgtadm --op new --mode target --tid 1 -T iqn.2019-10.io.longhorn:volume; tgtadm --op new --mode logicalunit --tid 1 --lun 1 -b /var/volume; tgtadm --op bind --mode target --tid 1 -I ALL`
	attachVolume = `iscsiadm -m discovery -t st -p 127.0.0.1; iscsiadm -m node --login`
	// holdPackageLock takes dpkg's lock as another apt would, until its unit is stopped.
	holdPackageLock = `systemd-run --unit=other-apt perl -e 'open(F, ">", "/var/lib/dpkg/lock-frontend"); $l = pack("ssx4qqq", 1, 0, 0, 0, 0); fcntl(F, 7, $l) or die; open(G, ">", "/run/held"); sleep'`
)

var emulated = wait.Limit{Duration: 30 * time.Minute}

type vm struct {
	*labtest.Lab
	t    *testing.T
	node storage.Node
}

func (v *vm) must(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}

// connect starts a run: it waits for what an earlier one left running, and reads the host.
func (v *vm) connect() {
	dir := v.t.TempDir()
	knownHosts, err := ssh.OpenKnownHosts(dir + "/known_hosts")
	v.must(err)
	login, err := ssh.NewLogin(clusterfile.SSH{User: "root", Password: clusterfile.Secret{Inline: "secret"}, KeyFile: dir + "/absent"})
	v.must(err)
	dialer := ssh.Dialer{KnownHosts: knownHosts, Log: logrus.New(), ConnectLimit: emulated, CommandLimit: emulated, DialTCP: v.DialContext}
	conn, err := dialer.Connect(v.t.Context(), vmIP+":22", login)
	v.must(err)
	v.t.Cleanup(conn.Close)
	facts, err := checker.Gather(v.t.Context(), conn, "/var/lib/etcd", true)
	v.must(err)
	v.node = storage.Node{Name: facts.NodeName(), Host: &checker.Host{Host: clusterfile.Host{Role: clusterfile.Node}, Conn: conn, Facts: facts}}
}

func (v *vm) claim() {
	self, err := os.Executable()
	v.must(err)
	agent := filepath.Join(filepath.Dir(self), "slipway-agent")
	_ = os.Remove(agent)
	v.must(os.Symlink(labtest.Binary(v.t)+"-agent", agent))
	v.must(bootstrap.Setup{Record: &state.Record{Name: v.Name, ID: "id"}}.Claim(v.t.Context(), v.node.Host))
}

func (v *vm) prepare(ctx context.Context, site *storage.Site) (storage.Plan, error) {
	return New(defaultSpec()).PrepareHost(ctx, site, v.node)
}

func (v *vm) until(script string) {
	v.t.Helper()
	v.must(wait.Limit{Duration: 5 * time.Minute}.For(v.t.Context(), script, func(context.Context) error {
		if result := v.OnHost(vmIP, "sh", "-ec", script); result.Code != 0 {
			return errors.New(result.Stdout + result.Stderr)
		}
		return nil
	}))
}

// serveRepository has this machine's apt fetch what the VM lacks of some packages, and serves that inside the lab.
func (v *vm) serveRepository(packages ...string) {
	dir := v.t.TempDir()
	v.must(os.WriteFile(dir+"/status", []byte(v.Sh(vmIP, "cat /var/lib/dpkg/status")+"\n"), 0o644))
	fetch := exec.Command("sh", append([]string{"-ec", `mkdir -p partial lists/partial
own="-qq -o Dir::State::status=$PWD/status -o Dir::State::lists=$PWD/lists -o Dir::State::extended_states=$PWD/extended -o Dir::Cache=$PWD -o Dir::Cache::archives=$PWD -o APT::Sandbox::User=root"
apt-get $own update
apt-get $own install --download-only --no-install-recommends "$@"
count=0
for deb in *.deb; do
	count=$((count + 1)); mv "$deb" $count.deb; dpkg-deb -f $count.deb
	printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' $count.deb "$(stat -c %s $count.deb)" "$(sha256sum $count.deb | cut -c-64)"
done >Packages`, "sh"}, packages...)...)
	fetch.Dir = dir
	labtest.Run(v.t, fetch).Must()
	server := v.Exec("busybox", "httpd", "-f", "-p", fmt.Sprint(lab.Gateway, ":8080"), "-h", dir)
	v.must(server.Start())
	v.t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	v.until(fmt.Sprintf("curl -fsSI http://%s:8080/Packages", lab.Gateway))
	v.Sh(vmIP, fmt.Sprintf("echo 'deb [trusted=yes] http://%s:8080 ./' >/etc/apt/sources.list", lab.Gateway))
}

// One VM serves every step, since a boot is slow.
func TestHostPreparation(t *testing.T) {
	v := &vm{Lab: labtest.StartWithVMs(t, vmClusterfile, []string{vmIP}), t: t}
	v.Sh(vmIP, "rm -rf /etc/apt/sources.list /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/*prox*")
	v.connect()
	for _, step := range []func(*vm){planBeforeClaim, failWithoutRepository, surviveKilledRun, keepMultipathdAway, surviveReboot, undoFiles} {
		start := time.Now()
		if step(v); t.Failed() {
			return
		}
		t.Log("a step took", time.Since(start).Round(time.Second))
	}
}

func planBeforeClaim(v *vm) {
	mentions(v.t, storagetest.Details(storagetest.Ask(v.t, nil, v.prepare)),
		"install open-iscsi, nfs-common, cryptsetup", "load kernel module iscsi_tcp, dm_crypt, nfs", "enable and start iscsid.service")
	plan, err := hostprep.Plan(v.t.Context(), v.node, hostprep.Needs{Name: "demo", Modules: []string{"unix", "no_such_module"}})
	v.must(err)
	mentions(v.t, plan.Obstacles, "the module no_such_module, which")
	v.Sh(vmIP, "test ! -e /sys/module/iscsi_tcp; test ! -e /var/lib/slipway; test ! -e /etc/multipath")
	v.claim()
}

func failWithoutRepository(v *vm) {
	mentions(v.t, storagetest.Do(v.t.Context(), storagetest.Ask(v.t, nil, v.prepare)), "run `apt-get install open-iscsi nfs-common cryptsetup", "E: ")
}

func surviveKilledRun(v *vm) {
	v.serveRepository("open-iscsi", "nfs-common", "cryptsetup", "multipath-tools", "tgt")
	v.Sh(vmIP, holdPackageLock)
	v.until("test -e /run/held")
	ctx, cancel := context.WithCancel(v.t.Context())
	plan, ended := storagetest.Ask(v.t, nil, v.prepare), make(chan error)
	go func() { ended <- storagetest.Do(ctx, plan) }()
	v.until("pgrep -f -a '^sleep 1$'") // it has found the lock taken
	cancel()
	mentions(v.t, <-ended, "canceled")
	v.node.Host.Conn.Close()
	v.Sh(vmIP, "systemctl stop other-apt")
	v.connect()
	mentions(v.t, storagetest.Details(storagetest.Ask(v.t, nil, v.prepare)), "!install", "!initiatorname", "write /etc/multipath")
	mentions(v.t, v.Sh(vmIP, "dpkg-query -W -f '${Status}' open-iscsi"), "install ok installed")
}

func keepMultipathdAway(v *vm) {
	v.Sh(vmIP, exportVolume)
	v.Sh(vmIP, attachVolume)
	v.until("ls /sys/block/sda/holders | grep dm-")
	mentions(v.t, v.OnHost(vmIP, "mount", "/dev/sda", "/mnt").Stderr, "busy")
	v.until("udevadm settle; multipath -F; iscsiadm -m node --logout")

	storagetest.Converge(v.t, nil, v.prepare)
	v.Sh(vmIP, attachVolume)
	v.until("udevadm settle; multipathd show devices | grep 'sd. .*\\(blacklisted\\|unmonitored\\)'")
	v.Sh(vmIP, "multipath; mount /dev/disk/by-path/*longhorn:volume-lun-1 /mnt; umount /mnt; iscsiadm -m node --logout; iscsiadm -m node -o delete; systemctl is-active multipathd")
}

func surviveReboot(v *vm) {
	v.Sh(vmIP, "systemctl is-active iscsid; sync")
	v.Stop(vmIP)
	v.Start(vmIP)
	// Asking systemd does not start iscsid through its socket, as iscsiadm would.
	v.until("systemctl is-active iscsid; cd /sys/module; ls -d iscsi_tcp dm_crypt nfs")
	v.connect()
	none(v.t, storagetest.Details(storagetest.Ask(v.t, nil, v.prepare)))
}

func undoFiles(v *vm) {
	v.must(bootstrap.Undo(v.t.Context(), v.node.Host))
	mentions(v.t, v.Sh(vmIP, "find /etc -name '*slipway*'; ls /etc/iscsi; command -v iscsiadm"), "!slipway", "initiatorname.iscsi")
}
