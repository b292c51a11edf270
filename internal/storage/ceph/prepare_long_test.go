//go:build linux && long

package ceph

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/ssh/sshtest"
	"github.com/slipway-k8s/slipway/internal/storage/storagetest"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func TestAnUnclaimedHostIsCheckedOverSSH(t *testing.T) {
	site := storagetest.NewSite(t, nil, 1, nil)
	node := site.Nodes[0]
	lab := sshtest.Start(t, "ceph", node.IP.String())
	lab.Sh(node.IP.String(), "mkdir -p /var/lib/rook/mon-a/data/store.db")
	node.Host = &checker.Host{Conn: sshtest.Connect(t, lab, node.IP.String()), Facts: &checker.Facts{}}
	disks := []clusterfile.Disk{{Host: node.IP, Device: "/dev/disk/by-id/it's absent"}, {Host: node.IP, Device: "/dev/null"}}
	plan, err := New(&clusterfile.Storage{Ceph: clusterfile.Ceph{Disks: disks}}).PrepareHost(t.Context(), site, node)
	check(t, err)
	mentions(t, problems(plan), "/dev/disk/by-id/it's absent does not exist", "/dev/null is no block device", "another Ceph cluster left /var/lib/rook/mon-a")
	mentions(t, []any{problems(plan), steps(plan)}, "rbd")
}
