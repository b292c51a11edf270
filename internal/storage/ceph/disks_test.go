//go:build linux

package ceph

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/labtest"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/storage"
)

func shell(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command(args[0], args[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// loopDevice is backed by a sparse file of the test's.
func loopDevice(t *testing.T, size string, flags ...string) string {
	t.Helper()
	labtest.RequireRoot(t)
	file := filepath.Join(t.TempDir(), "disk")
	shell(t, "truncate", "-s", size, file)
	device := shell(t, slices.Concat([]string{"losetup", "--find", "--show"}, flags, []string{file})...)
	t.Cleanup(func() { shell(t, "losetup", "--detach", device) })
	return device
}

// here runs a host's scripts on this machine, with dir in place of Rook's.
func here(dir func(storage.Node) string) func(context.Context, storage.Node, ...string) ([]byte, error) {
	return func(ctx context.Context, node storage.Node, args ...string) ([]byte, error) {
		if i := slices.Index(args, defaultDataDir); i >= 0 {
			args[i] = dir(node)
		}
		return output(exec.CommandContext(ctx, args[0], args[1:]...))
	}
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	text, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &complaint)
	}
	return text, err
}

func write(t *testing.T, path string, offset int64, content []byte) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	check(t, err)
	defer file.Close()
	_, err = file.WriteAt(content, offset)
	check(t, err)
}

// bluestoreLabel is laid out as Ceph's. TestRealCeph reads and wipes one that Ceph wrote.
func bluestoreLabel(osd, fsid string) []byte {
	label := []byte("bluestore block device\n" + osd + "\n\x02\x01\xff*")
	for _, text := range []string{"main", "ceph_fsid", fsid, "osd_key", testKey} {
		label = append(binary.LittleEndian.AppendUint32(label, uint32(len(text))), text...)
	}
	return label
}

func TestDisks(t *testing.T) {
	dir, fsid := t.TempDir(), uuid(100)
	r := &rook{provider: provider{onHost: here(func(storage.Node) string { return dir })}}
	look := func(t *testing.T, devices ...string) survey {
		t.Helper()
		found, err := r.inspect(t.Context(), storage.Node{}, identity{secret: &corev1.Secret{Data: map[string][]byte{"fsid": []byte(fsid)}}}, devices)
		check(t, err)
		return found
	}
	objection := func(t *testing.T, device string) string { return look(t, device).disks[0].objection(nil, ledger{}) }

	t.Run("a blank disk passes, under any name, once", func(t *testing.T) {
		device, link := loopDevice(t, "6G"), filepath.Join(t.TempDir(), "it's a $disk")
		check(t, os.Symlink(device, link))
		found := look(t, link, device)
		same(t, []any{found.disks[0].blank(), found.disks[1].faults}, "[true [is the same device as "+link+"]]")
	})
	t.Run("what is no usable disk is named", func(t *testing.T) {
		same(t, objection(t, dir+"/absent"), "does not exist")
		same(t, objection(t, dir), "is no block device")
		same(t, objection(t, loopDevice(t, "1G")), "is smaller than the 5 GiB that Ceph needs")
		same(t, objection(t, loopDevice(t, "6G", "--read-only")), "is read-only")
	})
	t.Run("signatures are named", func(t *testing.T) {
		swap, table := loopDevice(t, "6G"), loopDevice(t, "6G")
		shell(t, "mkswap", swap)
		same(t, objection(t, swap), "has a signature of type swap")
		write(t, table, 510, []byte{0x55, 0xaa})
		same(t, objection(t, table), "has a signature of type dos")
	})
	t.Run("a partition is named even with no table", func(t *testing.T) {
		device := loopDevice(t, "6G", "--partscan")
		shell(t, "addpart", device, "1", "2048", "2048")
		same(t, objection(t, device), "has the partition "+device+"p1")
	})
	t.Run("only this OSD of this cluster is wiped", func(t *testing.T) {
		device := loopDevice(t, "11G")
		for _, gib := range []int64{0, 1, 10} {
			write(t, device, gib<<30, bluestoreLabel(uuid(1), fsid))
		}
		wipe := func(osd, cluster string) error {
			_, err := r.onHost(t.Context(), storage.Node{}, ssh.Script(wipeScript, device, osd, cluster)...)
			return err
		}
		mentions(t, wipe(uuid(2), fsid), "is not OSD")
		mentions(t, wipe(uuid(1), uuid(101)), "is not OSD")
		mentions(t, wipe(uuid(1), ""), "is not OSD")
		same(t, []any{look(t, device).disks[0].osds, objection(t, device)}, "[["+uuid(1)+"] ]")
		text, err := r.onHost(t.Context(), storage.Node{}, ssh.Script(inspectScript, dir, fsid, device)...)
		check(t, err)
		omits(t, string(text), testKey[:8])
		check(t, wipe(uuid(1), fsid))
		same(t, look(t, device).disks[0].blank(), "true")
		shell(t, "cmp", "--bytes=4096", "--ignore-initial=10GiB:0", device, "/dev/zero")
		write(t, device, 0, bluestoreLabel(uuid(1), uuid(101)))
		mentions(t, objection(t, device), "holds an OSD of another Ceph cluster ("+uuid(101)+")")
	})
	t.Run("another cluster's directory is told from this one's", func(t *testing.T) {
		write(t, dir+"/mon-a/data/store.db/1.sst", 0, []byte("\x00cluster_uuid"+fsid))
		write(t, dir+"/mon-b/data/store.db/1.sst", 0, []byte("\x00cluster_uuid"+uuid(101)))
		write(t, dir+"/rook-ceph/rook-ceph.config", 0, []byte("fsid = "+fsid))
		write(t, dir+"/old/old.config", 0, []byte("fsid = "+uuid(101)))
		same(t, look(t).stale, fmt.Sprintf("[%s/mon-b %[1]s/old/old.config]", dir))
	})
}

// A test can mount nothing and build no volume on every kernel, so these are lsblk's lines for such disks.
func TestHoldersAndMountsAreNamed(t *testing.T) {
	found := parseSurvey(`disk /dev/sdb
member /dev/sdb disk 10737418240 0 
member /dev/mapper/mpatha mpath 10737418240 0 /srv
disk /dev/sdc
member /dev/sdc disk 10737418240 0 [SWAP]
`, "")
	same(t, found.disks[0].objection(nil, ledger{}), "is held by /dev/mapper/mpatha (mpath), and is mounted at /srv")
	same(t, found.disks[1].objection(nil, ledger{}), "is mounted at [SWAP]")
}
