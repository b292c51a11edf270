package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/pkg/processor"
)

const userSettings = `---
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
apiServer:
  certSANs: [api.example.test]
  extraArgs: {event-ttl: 90m}
networking: {podSubnet: 10.200.0.0/16}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 77
`

var (
	threeMasters = []int{11, 12, 13}
	twoWorkers   = []int{21, 22}
	fiveHosts    = slices.Concat(threeMasters, twoWorkers)
)

func TestCreateThreeMastersAndTwoWorkers(t *testing.T) {
	clusterfile := clusterfileFor("e2e-create", threeMasters, twoWorkers, userSettings)
	addBundle(t, "local-path")
	c := startHosts(t, clusterfile)
	c.step("preflight reports every finding and changes nothing", refusedByPreflight)
	blank := each(fiveHosts, c.footprint)

	c.step("apply builds the cluster", createdWithEvents)
	c.step("user settings are in force", func(c cluster) {
		c.want("pod capacity", strings.Fields(c.Sh(ip(11), "kubectl get nodes -o jsonpath='{.items[*].status.capacity.pods}'")), slices.Repeat([]string{"77"}, 5))
		c.wantText(c.Sh(ip(12), "cat /etc/kubernetes/manifests/kube-apiserver.yaml"), "--event-ttl=90m")
		c.wantText(c.Sh(ip(22), "cat /etc/cni/net.d/*"), "10.200.")
	})
	c.step("a pod reaches a pod on another host through a Service name", func(c cluster) {
		c.create(11, webServer("server", 1, "nodeName: "+nodeName(21))+"---\n"+webServer("client", 1, "nodeName: "+nodeName(22)))
		c.awaitRollout(11, "server")
		c.awaitRollout(11, "client")
		answer := c.eventually(30*time.Second, 11, "kubectl exec deployment/client -- wget -qO- http://server.default.svc.cluster.local")
		c.want("the node that answered", []string{answer}, []string{nodeName(21)})
	})
	c.step("status and kubeconfig describe it", func(c cluster) {
		status := c.status()
		if !status.Healthy || len(status.Hosts) != 5 {
			c.t.Fatalf("status: %+v", status)
		}
		c.want("etcd members", status.EtcdMembers, each(threeMasters, nodeName))
		kubectl := c.HostCommand(ip(21), "sh", "-c", "cat >/tmp/config && kubectl --kubeconfig /tmp/config get nodes; rm -r /tmp/config /root/.kube")
		kubectl.Stdin = strings.NewReader(c.Slipway("kubeconfig", "-c", c.Name).Must().Stdout)
		output, _ := kubectl.CombinedOutput()
		c.wantText(string(output), nodeName(13))
	})
	c.step("a second apply changes nothing and restarts nothing", unchangedByApply)
	c.step("no log holds a secret", func(c cluster) { c.wantNoSecretsInLogs() })
	for _, master := range threeMasters {
		c.step(fmt.Sprint("workers reach the API with master ", master, " off"), func(c cluster) { survivesPowerCut(c, master) })
	}
	c.step("storage is added, and a claim binds", func(c cluster) { addsLocalStorage(c, clusterfile, 11, 21) })
	c.step("a pod's file survives its host's reboot", func(c cluster) {
		c.Stop(ip(21))
		c.Start(ip(21))
		c.wantNotes(11)
	})
	c.step("the host of a lone local volume is not removed", func(c cluster) { keepsTheLastCopy(c, 11, 21) })
	c.step("reset needs a confirmation", func(c cluster) {
		c.wantText(c.Slipway("reset", "-c", c.Name).MustExit(3).Stderr, ip(22), "--yes")
		c.Slipway("reset", "-c", c.Name, "--yes", "--nodes", ip(22)).MustExit(2)
		c.want("etcd members", c.etcdMembers(11), each(threeMasters, nodeName))
	})
	c.step("reset leaves the hosts blank, but for the volume", func(c cluster) {
		c.Slipway("reset", "-c", c.Name, "--yes").Must()
		c.want("the volume", []string{c.Sh(ip(21), "cat /opt/local-path-provisioner/*/file && rm -r /opt/local-path-provisioner")}, []string{"notes"})
		if diff := cmp.Diff(blank, each(fiveHosts, c.footprint)); diff != "" {
			c.t.Fatalf("the hosts differ from before (-blank +reset):\n%s", diff)
		}
	})
	c.step("apply succeeds again on the same hosts", func(c cluster) {
		c.apply().Must()
		c.wantMembers(threeMasters, twoWorkers)
	})
}

func refusedByPreflight(c cluster) {
	c.Sh(ip(12), "hostname "+strings.ToUpper(nodeName(11)))
	c.Sh(ip(13), "mkdir -p /var/lib/etcd/member")
	c.Sh(ip(21), "cp /bin/true /usr/bin/dockerd")
	c.Sh(ip(22), "ip route add 10.200.5.0/24 dev eth0")
	before := each(fiveHosts, c.footprint)
	c.wantText(c.apply().MustExit(3).Stderr,
		ip(12)+" [hostname]", ip(13)+" [foreign-data]", ip(21)+" [foreign-software]", ip(22)+" [subnet]", "remedy:")
	if diff := cmp.Diff(before, each(fiveHosts, c.footprint)); diff != "" {
		c.t.Fatalf("a refused apply changed the hosts:\n%s", diff)
	}
	c.Sh(ip(12), "hostname "+nodeName(12))
	c.Sh(ip(13), "rm -r /var/lib/etcd")
	c.Sh(ip(21), "rm /usr/bin/dockerd")
	c.Sh(ip(22), "ip route del 10.200.5.0/24")
}

func createdWithEvents(c cluster) {
	planned := each(c.plan().Changes, func(change processor.Change) string { return fmt.Sprint(change.Action, " ", change.Host) })
	c.want("plan", planned, []string{"init " + ip(11), "init " + ip(12), "init " + ip(13), "join " + ip(21), "join " + ip(22)})

	sent := map[string]int64{}
	for line := range strings.Lines(c.apply("-o", "json").Must().Stdout) {
		if event := decode[processor.Event](c.t, line); event.Type == processor.EventProgress {
			sent[event.Host] = event.Bytes
		}
	}
	if master, worker := sent[ip(11)], sent[ip(21)]; worker == 0 || worker >= master {
		c.t.Errorf("a master was sent %d bytes and a worker %d", master, worker)
	}
	c.wantMembers(threeMasters, twoWorkers)
	if held := c.Sh(ip(21), "crictl images; ls -R /etc/kubernetes"); regexp.MustCompile(`apiserver|admin.conf|ca.key`).MatchString(held) {
		c.t.Errorf("a worker holds what only masters need:\n%s", held)
	}
}

func unchangedByApply(c cluster) {
	snapshot := func(host int) string {
		return c.Sh(ip(host), `systemctl show -p InvocationID kubelet containerd slipway-agent; crictl ps -aq | sort
			find /etc/kubernetes /etc/slipway /etc/containerd /etc/hosts /usr/local/bin /var/lib/slipway -printf '%p %i %T@\n' | sort`)
	}
	c.awaitRollout(11, "coredns -n kube-system")
	before := each(fiveHosts, snapshot)
	c.wantEmptyPlan()
	c.wantText(c.apply().Must().Stderr, "needs no change")
	if diff := cmp.Diff(before, each(fiveHosts, snapshot)); diff != "" {
		c.t.Fatalf("the second apply changed the hosts:\n%s", diff)
	}
}

// listThroughVIP reads from etcd, as the worker's kubelet, in several connections so that they meet every back end.
const listThroughVIP = `for i in 1 2 3; do curl -fsS -m 1 -o /dev/null --cacert /etc/kubernetes/pki/ca.crt \
	--cert /var/lib/kubelet/pki/kubelet-client-current.pem https://apiserver.cluster.local:6443/api/v1/nodes/$(hostname); done`

func survivesPowerCut(c cluster, master int) {
	cut := time.Now()
	c.Stop(ip(master))
	for _, worker := range twoWorkers {
		c.wantText(c.Sh(ip(worker), "getent hosts apiserver.cluster.local"), "10.103.97.2")
		c.eventually(10*time.Second, worker, listThroughVIP)
	}
	took := time.Since(cut)
	c.t.Logf("both workers were served %.1f s after the power cut", took.Seconds())
	if took > 10*time.Second {
		c.t.Errorf("that is more than 10 s")
	}
	c.Start(ip(master))
	c.eventually(3*time.Minute, master, "kubectl get --raw /readyz")
}

func (c cluster) wantNoSecretsInLogs() {
	c.t.Helper()
	secret := regexp.MustCompile(`\$password|PRIVATE KEY|key-data|\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)
	var all strings.Builder
	err := filepath.WalkDir(filepath.Join(c.Home, "sites"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".log" {
			return err
		}
		log, err := os.ReadFile(path)
		all.Write(log)
		return err
	})
	if err != nil {
		c.t.Fatal(err)
	}
	c.wantText(all.String(), "kubeadm join")
	if found := secret.FindString(all.String() + c.Sh(ip(11), "cat /var/lib/slipway/*.json")); found != "" {
		c.t.Errorf("a log or a record holds %q", found)
	}
}
