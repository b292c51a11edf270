package clusterfile_test

import (
	"strings"
	"testing"
)

// These put their argument on line 9.
func localPath(path string) string {
	return withStorage + "spec: {provider: local, local: {path: " + path + "}}\n"
}

func longhorn(fields string) string {
	return withStorage + "spec: {provider: longhorn, longhorn: {" + fields + "}}\n"
}

func backups(fields string) string { return longhorn("backups: {" + fields + "}") }

func disks(items string) string {
	return withStorage + "spec: {provider: ceph, ceph: {disks: [" + items + "]}}\n"
}

func TestEachStorageMistakeGivesOneErrorWithItsLine(t *testing.T) {
	cron := func(expression string) string { return longhorn(`snapshots: {cron: "` + expression + `"}`) }
	device := func(path string) string { return disks(`{ips: [10.0.0.1], devices: ["` + path + `"]}`) }
	for _, c := range []struct{ file, want string }{
		{withStorage, "f:8: spec.provider must be local, longhorn or ceph"},
		{withStorage + "spec: {provider: longhron}", `f:9: spec.provider must be local, longhorn or ceph; did you mean "longhorn"?`},
		{withStorage + "spec: {provider: [local]}", "f:9: spec.provider must be text, not a list"},
		{withStorage + "apiVersion: slipway/v2", "f:9: this version of Slipway cannot read Storage in slipway/v2"},
		{localPath("/a") + "---\nkind: Storage", "f:11: a second Storage document; merge it into the one on line 8"},
		{withStorage + "spec: {provider: local, version: 1.12}", `f:9: spec.version must be a release with three numbers, X.Y.Z, not "1.12"`},
		{withStorage + "spec: {provider: local, version: 1.12.1-rc1}", "f:9: spec.version must be a release"},
		{withStorage + "spec: {provider: local, defaultClass: fast}", "f:9: spec.defaultClass must be true or false"},
		{withStorage + "spec:\n  provider: local\n  ceph: {monitors: 3}", "f:11: spec.ceph has no effect with the provider local"},

		{localPath("data"), "f:9: spec.local.path must be an absolute path"},
		{localPath("/"), "f:9: spec.local.path must be an absolute path below /"},
		{localPath(`"/a\nb"`), `f:9: spec.local.path "/a\nb" has a control character`},
		{localPath("/a/../var/lib/kubelet"), `f:9: spec.local.path "/a/../var/lib/kubelet" must have no ".", ".." or "//"`},
		{longhorn("path: /var/lib/slipway/"), "f:9: spec.longhorn.path must be outside /var/lib/slipway"},
		{longhorn("path: /dev/sdb"), "f:9: spec.longhorn.path must be a directory on a mounted disk"},

		{withStorage + "spec:\n  provider: longhorn\n  longhorn:\n    snapshots:\n      cron: 0 1 * * *\n      keep: 101", "f:14: spec.longhorn.snapshots.keep must be from 0 to 100"},
		{backups("target: nfs://a:/b, keep: -1"), "f:9: spec.longhorn.backups.keep must be from 0 to 100"},
		{cron("@daily"), "f:9: spec.longhorn.snapshots.cron must have five fields"},
		{cron("0 0 2 * * *"), "f:9: spec.longhorn.snapshots.cron must have five fields"},
		{cron("TZ=UTC 0 2 * *"), "f:9: spec.longhorn.snapshots.cron must have five fields"},
		{cron("0 24 * * *"), `f:9: spec.longhorn.snapshots.cron "0 24 * * *": end of range (24) above maximum (23)`},
		{cron("0 0 30 2 *"), `f:9: spec.longhorn.snapshots.cron "0 0 30 2 *" never comes`},

		{backups("keep: 2"), "f:9: spec.longhorn.backups.target must be a URL"},
		{backups("target: https://example.com/b"), "f:9: spec.longhorn.backups.target must be a URL that starts with s3://"},
		{backups("target: s3://b@r"), "f:9: spec.longhorn.backups.target must have the form s3://bucket@region/path"},
		{backups("target: s3://@r/"), "f:9: spec.longhorn.backups.target must have the form s3://"},
		{backups("target: s3://minio:9000/b"), "f:9: spec.longhorn.backups.target must have the form s3://"},
		{backups("target: nfs://nas/path"), "f:9: spec.longhorn.backups.target must have the form nfs://server:/path"},
		{backups("target: s3://b@r/, secretName: s, accessKeyIDEnv: ID"), "f:9: spec.longhorn.backups takes the keys or secretName, not both"},
		{backups("target: s3://b@r/, secretName: s, endpoint: http://a"), "f:9: spec.longhorn.backups.endpoint has no effect with secretName"},
		{backups("target: s3://b@r/, secretName: a/b"), "f:9: spec.longhorn.backups.secretName must be the name of a Secret"},
		{backups("target: nfs://a:/b, accessKeyID: a"), "f:9: the keys and endpoint of spec.longhorn.backups are only for an s3 target"},
		{backups("target: s3://b@r/, accessKeyID: a, secretAccessKey: b, endpoint: minio:9000"), "f:9: spec.longhorn.backups.endpoint must have the form https://"},
		{backups("target: s3://b@r/, accessKeyID: a, secretAccessKey: b, secretAccessKeyEnv: C"), "f:9: give only one of secretAccessKey,"},

		{withStorage + "spec: {provider: ceph}", "f:9: spec.ceph.disks must name the blank disks"},
		{strings.Replace(everyCephField, "monitors: 1", "monitors: 2", 1), "f:13: spec.ceph.monitors must be an odd number from 1 to 9"},
		{strings.Replace(everyCephField, "monitors: 1", "monitors: 11", 1), "f:13: spec.ceph.monitors must be an odd number"},
		{strings.Replace(everyCephField, "monitors: 1", "monitors: -1", 1), "f:13: spec.ceph.monitors must be an odd number"},
		{everyCephField + "    - {ips: [10.0.0.2], devices: [/dev/sdb]}", "f:17: /dev/sdb of 10.0.0.2 is already listed on line 15"},
		{everyCephField + "    - {ips: [10.0.0.2]}", "f:17: each item of spec.ceph.disks needs both ips and devices"},
		{disks("/dev/sdb"), "f:9: spec.ceph.disks[] must be a mapping, not text"},
		{disks("{ips: [10.0.0.1], devices: /dev/sdb}"), "f:9: spec.ceph.disks[].devices must be a list, not text"},
		{disks("{ips: [node1], devices: [/dev/sdb]}"), `f:9: "node1" is not an address`},
		{disks(`{ips: [","], devices: [/dev/sdb]}`), `f:9: "," is not an address`},
		{device("sdb"), `f:9: "sdb" must be the whole path of one device`},
		{device("/dev/sd[b-d]"), `f:9: "/dev/sd[b-d]" must be the whole path of one device`},
		{device("/dev/sd*"), `f:9: "/dev/sd*" must be`},
		{device("/dev/../etc"), `f:9: "/dev/../etc" must be`},
		{device("/dev/sdb,/dev/sdc"), `f:9: "/dev/sdb,/dev/sdc" must be`},
	} {
		t.Run(c.want, func(t *testing.T) { checkPrefixes(t, refusal(t, c.file), c.want) })
	}
}

func TestAPasswordInABackupURLIsRefusedWithoutBeingQuoted(t *testing.T) {
	for _, fields := range []string{
		`target: "s3://id:hunter2@r/p"`, `target: "s3://id:12/hunter2@r/p"`, `target: "cifs://id:/hunter2@nas/p"`,
		`target: "cifs://nas/p?cifsOptions=soft,password=hunter2"`, `target: "cifs://nas/p?cifsOptions=password=hunter2"`, `target: "azblob://c@a/?sig=hunter2"`,
		`target: "s3://b@r/", endpoint: "https://id:hunter2@s3.example.com"`,
	} {
		if got := refusal(t, backups(fields)); !strings.Contains(got[0], "must hold no password") || strings.Contains(strings.Join(got, ""), "hunter2") {
			t.Errorf("%s gave %q", fields, got)
		}
	}
}

func TestEachStorageOversightGivesOneWarningWithItsLine(t *testing.T) {
	for _, c := range []struct{ file, want string }{
		{backups("target: s3://b@r/"), "f:9: an s3 target needs both accessKeyID and secretAccessKey"},
		{backups("target: s3://b@r/, secretAccessKeyEnv: KEY"), "f:9: an s3 target needs both"},
		{backups("target: azblob://c@core.windows.net/"), "f:9: this azblob target needs credentials"},
		{longhorn("snapshot: {keep: 1}"), `f:9: unknown field "spec.longhorn.snapshot" is ignored; did you mean "snapshots"?`},
		{disks("{ips: [10.0.0.9], devices: [/dev/sdb]}"), "f:9: 10.0.0.9 is not in spec.hosts"},
		{postgres("instance: 1"), `f:10: unknown field "spec.instance" is ignored; did you mean "instances"?`},
		{postgres("cpu: 500"), "f:10: spec.cpu asks for 500 whole cores; for thousandths, write 500m"},
	} {
		t.Run(c.want, func(t *testing.T) { checkPrefixes(t, parse(t, c.file).Warnings, c.want) })
	}
}
