//go:build linux

package ceph

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

var syncCases = cases{
	"monitors and copies grow with the hosts": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 1)
		w.is("monitors 1, OSDs 1, size 1")
		mentions(t, w.ask(w.Sync).Warnings, "not highly available", "1 of 3 monitors")
		w.join(2)
		mentions(t, w.converge(w.Sync).Warnings, "no spare copy")
		w.is("monitors 1, OSDs 12, size 2")
		w.join(3)
		w.join(4)
		same(t, w.converge(w.Sync).Warnings, "[]")
		w.is("monitors 123, OSDs 1234, size 3")
		mentions(t, string(one(w, kube.Secrets, "kube-system", copyName).Data["data"]), "c=")
		for _, name := range []string{Class, filesystemClass} {
			class := one(w, kube.StorageClasses, "", name)
			same(t, []any{*class.ReclaimPolicy, *class.AllowVolumeExpansion, w.ceph.pool(class.Parameters["pool"]).size}, "[Retain true 3]")
		}
	},
	"nothing is lowered for nodes that are down or cordoned": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 3)
		w.powerOff(2)
		w.ceph.osds[1].in = false
		w.node(3).Cordoned = true
		same(t, steps(w.ask(w.Sync)), "")
	},
	"only disks that are named, checked and blank are handed over": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 1)
		w.join(2)
		w.disk("node-2", "/dev/sdb").signature = "ext4"
		w.join(3).Host = nil
		w.join(4)
		*w.disk("node-4", "/dev/sdb") = fakeDisk{osd: uuid(50), fsid: uuid(51)}
		w.join(5)
		w.stale["node-5"] = true
		w.join(6).Leaving = true
		w.spec.Ceph.Disks = append(w.spec.Ceph.Disks, clusterfile.Disk{Host: storagetest.Node(99).IP, Device: "/dev/sdb"})
		mentions(t, w.converge(w.Sync).Warnings, "signature of type ext4", "node-3 cannot be checked", "another Ceph cluster ("+uuid(51), "mon-z")
		same(t, w.given(), "[node-1[/dev/sdb]]")
		for n, problem := range map[int]string{1: "[]", 2: "[/dev/sdb has a signature of type ext4]", 5: "[another Ceph cluster left /var/lib/rook/mon-z]"} {
			plan, err := w.checkHost(w.ctx, w.site, *w.node(n))
			w.must(err)
			same(t, problems(plan), problem)
		}
	},
	"a disk that is formatted after the plan is not handed over": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 1)
		w.join(2)
		plan := w.ask(w.Sync)
		w.disk("node-2", "/dev/sdb").signature = "xfs"
		mentions(t, storagetest.Do(w.ctx, plan), "signature of type xfs")
		same(t, w.given(), "[node-1[/dev/sdb]]")
	},
	"no cluster is made without a disk, or over another's monitor": func(t *testing.T, api *kube.Client) {
		w := newWorld(t, api, 2)
		w.disk("node-1", "/dev/sdb").signature, w.stale["node-2"] = "gpt", true
		mentions(t, w.ask(w.Sync).Obstacles, "no disk", "a monitor on node-2 would start")
	},
	"status tells outages from warnings": func(t *testing.T, api *kube.Client) {
		w := running(t, api, 2)
		check := func(message string) object {
			return object{"severity": "HEALTH_WARN", "summary": object{"message": message}}
		}
		w.ceph.checks = object{"OSD_DOWN": check("1 osds down"), "AUTH_INSECURE_CLIENT_KEY_TYPE": check("old keys")}
		status, err := w.Status(w.ctx, w.site)
		w.must(err)
		same(t, []any{status.Version, status.Classes, status.Problems}, "[1.20.6 [slipway-ceph-block slipway-ceph-filesystem] [Ceph: 1 osds down (OSD_DOWN)]]")
		mentions(t, status.Warnings, "old keys", "no spare copy")
	},
}
