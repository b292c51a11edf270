package clusterfile_test

import (
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const (
	everyLonghornField = withStorage + `apiVersion: slipway/v1
metadata: {name: ignored}
Spec:
  provider: " LongHorn "
  version: v1.12.1
  defaultClass: "no"
  longhorn:
    path: /mnt/it's big/
    snapshots: {keep: 0}
    backups:
      target: S3://bucket@region/path
      endpoint: https://s3.example.com:9000
      cron: " */30  1-5 * * MON "
      keep: "100"
      accessKeyId: 0123
      secretAccessKey: hunter2
`
	everyCephField = minimal + `  - {ips: [10.0.0.2, "fd00::1"], roles: [node]}
---
kind: Storage
spec:
  provider: ceph
  ceph:
    monitors: 1
    disks:
    - {ips: [10.0.0.1-10.0.0.2], devices: [/dev/sdc, " /dev/sdb"]}
    - {ips: ["[fd00::1]:2222"], devices: ["/dev/disk/by-path/pci-0000:00:1f.2-ata-1"]}
`
)

func disk(host, device string) clusterfile.Disk {
	return clusterfile.Disk{Host: netip.MustParseAddr(host), Device: device}
}

func TestStorageIsReadWithTheDefaultsOfItsProviderAlone(t *testing.T) {
	daily := clusterfile.Schedule{Cron: "0 2 * * *", Keep: 7}
	for file, want := range map[string]*clusterfile.Storage{
		minimal: nil,
		withStorage + "spec: {provider: local, ceph: {}}": {Provider: "local", Local: clusterfile.Local{Path: "/opt/local-path-provisioner"}},
		withStorage + "spec: {provider: longhorn}":        {Provider: "longhorn", Longhorn: clusterfile.Longhorn{Path: "/var/lib/longhorn", Snapshots: daily}},
		backups(`target: "nfs://nas:/backups?nfsOptions=soft"`): {Provider: "longhorn", Longhorn: clusterfile.Longhorn{
			Path: "/var/lib/longhorn", Snapshots: daily,
			Backups: &clusterfile.Backups{Target: "nfs://nas:/backups?nfsOptions=soft", Schedule: clusterfile.Schedule{Cron: "0 3 * * 0", Keep: 4}},
		}},
		everyLonghornField: {Provider: "longhorn", Version: "1.12.1", DefaultClass: new(false), Longhorn: clusterfile.Longhorn{
			Path: "/mnt/it's big", Snapshots: clusterfile.Schedule{Cron: daily.Cron},
			Backups: &clusterfile.Backups{
				Target: "s3://bucket@region/path", Endpoint: "https://s3.example.com:9000", Schedule: clusterfile.Schedule{Cron: "*/30 1-5 * * MON", Keep: 100},
				AccessKeyID: clusterfile.Secret{Inline: "0123"}, SecretAccessKey: clusterfile.Secret{Inline: "hunter2"},
			},
		}},
		disks("{ips: [10.0.0.1], devices: [/dev/sdb]}"): {Provider: "ceph", Ceph: clusterfile.Ceph{Monitors: 3, Disks: []clusterfile.Disk{disk("10.0.0.1", "/dev/sdb")}}},
		everyCephField: {Provider: "ceph", Ceph: clusterfile.Ceph{Monitors: 1, Disks: []clusterfile.Disk{
			disk("10.0.0.1", "/dev/sdc"), disk("10.0.0.1", "/dev/sdb"), disk("10.0.0.2", "/dev/sdc"), disk("10.0.0.2", "/dev/sdb"),
			disk("fd00::1", "/dev/disk/by-path/pci-0000:00:1f.2-ata-1"),
		}}},
	} {
		c := parse(t, file)
		if diff := cmp.Diff(want, c.Storage, sameMeaning); diff != "" || c.Warnings != nil {
			t.Errorf("%s\ngave %s %q", file, diff, c.Warnings)
		}
		checkRoundTrip(t, c)
	}
}

func TestMarshalSpellsOutStorageDefaultsUnlessTheirAbsenceHasAMeaning(t *testing.T) {
	got, err := parse(t, backups("target: nfs://nas:/a")+"---\nkind: Postgres\nmetadata: {name: db}\n").Marshal()
	const want = `---
apiVersion: slipway/v1
kind: Storage
spec:
  provider: longhorn
  longhorn:
    path: /var/lib/longhorn
    snapshots:
      cron: "0 2 * * *"
      keep: 7
    backups:
      target: nfs://nas:/a
      cron: "0 3 * * 0"
      keep: 4
---
apiVersion: slipway/v1
kind: Postgres
metadata:
  name: db
  namespace: default
spec:
  instances: 3
  size: "10Gi"
  database: app
  owner: app
`
	if err != nil || !strings.HasSuffix(string(got), want) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestInlineBackupKeysAreNeitherPrintedNorRecorded(t *testing.T) {
	for _, id := range []string{"accessKeyID: hunter2", "accessKeyIDEnv: ID"} {
		original := parse(t, backups("target: s3://b@r/, secretAccessKey: hunter2, "+id))
		kept := original.Storage.Longhorn.Backups
		before := *kept
		written, err := original.WithoutSecrets().Marshal()
		if shown := fmt.Sprintf("%s %v %#v", written, kept, kept); err != nil || strings.Contains(shown, "hunter2") {
			t.Errorf("got %s, %v", shown, err)
		}
		if *original.Storage.Longhorn.Backups != before {
			t.Error("the original lost its keys")
		}
		if got := parse(t, string(written)).Storage.Longhorn.Backups.AccessKeyID; got.Variable != before.AccessKeyID.Variable {
			t.Errorf("the record has the key id %v", got)
		}
	}
}

func TestDisksOfAHostThatWasTakenOutStayWithAWarning(t *testing.T) {
	c := parse(t, everyCephField)
	c.Hosts = c.Hosts[:2]
	checkRoundTrip(t, c)
	c = parse(t, disks("{ips: [10.0.0.1-10.0.0.4], devices: [/dev/sdb]}"))
	checkPrefixes(t, c.Warnings, "f:9: 10.0.0.2 and 2 more are not in spec.hosts")
	if got := c.Storage.Ceph.Disks; len(got) != 4 {
		t.Errorf("got %v", got)
	}
}

func TestVolumesCannotBeKeptInAnyDirectoryThatBootstrapClaims(t *testing.T) {
	source, err := os.ReadFile("../bootstrap/setup.go")
	list := regexp.MustCompile(`(?s)var trees = \[\]string\{(.*?)\}`).FindSubmatch(source)
	if err != nil || list == nil {
		t.Fatal("found no list of trees:", err)
	}
	for _, tree := range regexp.MustCompile(`/[^"]+`).FindAllString(string(list[1]), -1) {
		checkPrefixes(t, refusal(t, localPath(tree+"/volumes")), "f:9: spec.local.path must be outside "+tree)
	}
	parse(t, localPath("/var/lib/kubelet-volumes"))
}

func TestTheDiskLimitIsExact(t *testing.T) {
	const full = "{ips: [10.1.0.1-10.1.19.136], devices: [/dev/sdb, /dev/sdc]}"
	if got := len(parse(t, disks(full)).Storage.Ceph.Disks); got != 10000 {
		t.Errorf("got %d disks", got)
	}
	checkPrefixes(t, refusal(t, disks(full+", {ips: [10.0.0.1], devices: [/dev/sdb]}"))[:1], "f:9: spec.ceph.disks may name at most 10000 disks")
}

var versions = rapid.SampledFrom([]string{"", "0.0.37", "1.20.0"})

func drawStorage(t *rapid.T) clusterfile.Storage {
	storage := clusterfile.Storage{Version: versions.Draw(t, "version"), DefaultClass: rapid.Ptr(rapid.Bool(), true).Draw(t, "default class")}
	path := rapid.SampledFrom([]string{"/data", "/it's a: #path", "/数据/{a}"}).Draw(t, "path")
	schedules := rapid.Custom(func(t *rapid.T) clusterfile.Schedule {
		return clusterfile.Schedule{Cron: rapid.SampledFrom([]string{"* * * * *", "0 0 29 2 ?"}).Draw(t, "cron"), Keep: rapid.IntRange(0, 100).Draw(t, "keep")}
	})
	switch storage.Provider = rapid.SampledFrom([]clusterfile.Provider{"longhorn", "ceph", "local"}).Draw(t, "provider"); storage.Provider {
	case clusterfile.ProviderLocal:
		storage.Local.Path = path
	case clusterfile.ProviderLonghorn:
		schedule := schedules.Draw(t, "backup schedule")
		storage.Longhorn = clusterfile.Longhorn{Path: path, Snapshots: schedules.Draw(t, "snapshots"), Backups: rapid.SampledFrom([]*clusterfile.Backups{
			{Schedule: schedule, Target: "s3://b@r/", Endpoint: "http://[fd00::1]:9000", AccessKeyID: secrets.Draw(t, "id"), SecretAccessKey: secrets.Draw(t, "key")},
			{Schedule: schedule, Target: "cifs://nas/share", SecretName: "null"},
			nil,
		}).Draw(t, "backups")}
	case clusterfile.ProviderCeph:
		storage.Ceph.Monitors = 2*rapid.IntRange(0, 4).Draw(t, "spare monitors") + 1
		storage.Ceph.Disks = rapid.SliceOfNDistinct(rapid.Custom(func(t *rapid.T) clusterfile.Disk {
			return disk(rapid.SampledFrom([]string{"10.0.0.1", "10.0.0.2", "fd00::1"}).Draw(t, "host"), "/dev/"+rapid.SampledFrom([]string{"sdb", "sdc", "a:#"}).Draw(t, "device"))
		}), 1, 6, rapid.ID).Draw(t, "disks")
	}
	return storage
}
