//go:build long

package e2e

import (
	"testing"
	"time"
)

// kubeletThroughIPVS succeeds if the kubelet has a connection to the VIP, and IPVS is what carries it.
const kubeletThroughIPVS = `port=$(ss -Htnp state established dst 10.103.97.2:6443 | awk '/"kubelet"/ {sub(/.*:/, "", $3); print $3; exit}')
	ipvsadm -Lnc | grep "ESTABLISHED .*:${port:?} *10.103.97.2:6443"`

func TestIPVSFollowsTheMastersOnAVM(t *testing.T) {
	const name = "e2e-ipvs"
	c := startWithVMs(t, clusterfileFor(name, []int{11, 12}, []int{21}, ""), []int{21}, 13)
	c.step("a kubelet joins through IPVS", func(c cluster) {
		c.apply().Must()
		c.wantMembers([]int{11, 12}, []int{21})
		c.wantBalanced(21, 11, 12)
		c.eventually(time.Minute, 21, kubeletThroughIPVS)
	})
	c.step("a master is added", func(c cluster) {
		c.Slipway("add", "-c", name, "--masters", ip(13)).Must()
		c.wantBalanced(21, 11, 12, 13)
	})
	c.step("deleted rules come back", func(c cluster) {
		c.Sh(ip(21), "ipvsadm --clear")
		c.wantBalanced(21, 11, 12, 13)
	})
	c.step("a master is powered off, and then removed", func(c cluster) {
		c.Stop(ip(11))
		c.wantBalanced(21, 12, 13)
		c.Slipway("delete", "-c", name, "--masters", ip(11), "--yes").Must()
		c.wantBalanced(21, 12, 13)
		c.wantForgotten(11, 12, 21)
	})
	c.step("the worker reboots", func(c cluster) {
		c.Stop(ip(21))
		c.Start(ip(21))
		c.eventually(3*time.Minute, 21, kubeletThroughIPVS)
		c.wantBalanced(21, 12, 13)
		c.Sh(ip(21), `ready=$(systemctl show --value -p ActiveEnterTimestampMonotonic slipway-agent)
			[ "$ready" -le "$(systemctl show --value -p InactiveExitTimestampMonotonic kubelet)" ]`)
		c.eventually(3*time.Minute, 12, "kubectl wait --timeout=1s --for=condition=Ready node/"+nodeName(21))
	})
}
