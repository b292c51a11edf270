//go:build long

package e2e

import (
	"strings"
	"testing"
	"time"
)

func TestDeadHostsAndLostQuorum(t *testing.T) {
	const name = "e2e-dead"
	c := startHosts(t, clusterfileFor(name, threeMasters, []int{21}, ""), 14)
	desire := func(masters []int, workers ...int) { c.WriteClusterfile(clusterfileFor(name, masters, workers, "")) }
	c.apply().Must()
	c.Sh(ip(11), "kubectl create configmap precious --from-literal=kept=yes")

	c.step("the first master is replaced from an empty home, with a worker off", func(c cluster) {
		c.Stop(ip(11))
		c.Stop(ip(21))
		desire([]int{12, 13, 14}, 21)
		result := c.fromEmptyHome().apply("--yes").Must()
		c.wantText(result.Stderr, ip(11)+" was removed from the cluster but not cleaned", ip(21)+" is skipped")
		c.want("etcd members", c.etcdMembers(14), each([]int{12, 13, 14}, nodeName))
	})
	c.step("the worker has its VIP after a reboot, and is caught up", func(c cluster) {
		c.Start(ip(21))
		c.eventually(time.Minute, 21, listThroughVIP)
		c.wantText(c.apply().Must().Stderr, "sync-ipvs")
		c.wantBalanced(21, 12, 13, 14)
		c.wantForgotten(11, 14, 21)
		c.wantEmptyPlan()
	})
	c.step("a host that only refuses SSH is not taken for dead", func(c cluster) {
		c.Sh(ip(14), "systemctl stop ssh")
		c.wantText(c.Slipway("delete", "-c", name, "--masters", ip(14), "--yes").MustExit(3).Stderr, "not dead")
		c.Sh(ip(14), "systemctl start ssh")
	})
	c.step("a reinstalled master joins as new once its key is accepted", func(c cluster) {
		c.Wipe(ip(14))
		c.wantText(c.apply("--yes").MustExit(3).Stderr, "--accept-host-key "+ip(14))
		c.wantText(c.apply("--yes", "--accept-host-key", ip(14)).Must().Stderr, "it was reinstalled")
		c.wantMembers([]int{12, 13, 14}, []int{21})
	})
	c.step("the removed master comes back as a worker, and another master becomes one", func(c cluster) {
		c.Start(ip(11))
		desire([]int{12, 13}, 11, 14, 21)
		c.wantText(c.apply("--yes").Must().Stderr, "its role changes", "even")
		c.wantMembers([]int{12, 13}, []int{11, 14, 21})
		c.Sh(ip(14), "! test -e /etc/kubernetes/pki/ca.key")
		c.wantEmptyPlan()
	})
	c.step("with one of two masters dead, status and apply say that the quorum is lost", func(c cluster) {
		c.Stop(ip(12))
		c.wantText(strings.Join(c.status().Problems, "\n"), "lost its quorum", "--from "+ip(13))
		desire([]int{13}, 11, 14, 21)
		c.wantText(c.apply("--yes").MustExit(3).Stderr, "lost its quorum", "slipway recover")
	})
	c.step("recover rebuilds etcd from the survivor, in spite of a kill", func(c cluster) {
		command := []string{"recover", "-c", name, "--from", ip(13), "--yes"}
		c.mustKill(moment{step: "recover", host: ip(13)}, command...)
		c.wantText(c.apply("--yes").MustExit(3).Stderr, "`slipway recover` did not finish")
		c.Slipway(command...).Must()
		c.want("etcd members", c.etcdMembers(13), []string{nodeName(13)})
		c.want("copies", strings.Fields(c.Sh(ip(13), "ls /var/lib/etcd-before-recover-*/member/snap/db | wc -l")), []string{"1"})
		c.Sh(ip(13), "kubectl get configmap precious && ! grep force-new /etc/kubernetes/manifests/etcd.yaml")
		c.wantBalanced(21, 13)
	})
	c.step("the lost master comes back and joins afresh", func(c cluster) {
		c.Start(ip(12))
		desire([]int{12, 13}, 11, 14, 21)
		c.wantText(c.apply("--yes").Must().Stderr, "etcd has removed it")
		c.wantMembers([]int{12, 13}, []int{11, 14, 21})
		c.Sh(ip(12), "kubectl get configmap precious")
		c.wantEmptyPlan()
	})
	c.step("a master whose kubelet has stopped is removed, and dead workers leave their pods to the last master", func(c cluster) {
		c.Sh(ip(12), "systemctl stop kubelet")
		for _, worker := range []int{11, 14, 21} {
			c.Stop(ip(worker))
		}
		desire([]int{13})
		c.wantText(c.apply("--yes").Must().Stderr, ip(12)+" cannot be drained")
		c.wantMembers([]int{13}, nil)
		c.create(13, webServer("web", 1, ""))
		c.awaitRollout(13, "web")
	})
}
