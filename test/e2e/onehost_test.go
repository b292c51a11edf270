package e2e

import (
	"strings"
	"testing"
)

func TestOneHostClusterThroughSudo(t *testing.T) {
	good := strings.Replace(clusterfileFor("e2e-one", []int{11}, nil, ""), "ssh: {", "ssh: {user: ops, port: 2222, ", 1)
	c := startHosts(t, good+`---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
apiServer:
  extraArgs: [{name: no-such-flag, value: "1"}]
`)
	c.step("a control plane that cannot start is explained by its log", func(c cluster) {
		c.wantText(c.apply().MustExit(1).Stderr, "init on "+ip(11), "kube-apiserver", "unknown flag: --no-such-flag", ".log")
	})
	c.step("the corrected file carries on", func(c cluster) {
		c.WriteClusterfile(good)
		c.apply().Must()
		c.wantMembers([]int{11}, nil)
	})
	c.step("it schedules pods", func(c cluster) {
		c.create(11, webServer("web", 1, ""))
		c.awaitRollout(11, "web")
	})
	c.step("apply restarts what has stopped", func(c cluster) {
		c.Sh(ip(11), "systemctl stop slipway-agent && rm /usr/local/bin/crictl")
		c.wantText(c.apply().Must().Stderr, "repair")
		c.Sh(ip(11), "systemctl is-active slipway-agent && crictl ps")
		c.wantEmptyPlan()
	})
	c.step("a changed host key is refused", func(c cluster) {
		c.Wipe(ip(11))
		c.wantText(c.apply().MustExit(3).Stderr, "host key changed", "--accept-host-key "+ip(11))
	})
}
