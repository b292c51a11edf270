package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestScaleFromOneMasterToThreeAndBack(t *testing.T) {
	const name = "e2e-scale"
	c := startHosts(t, clusterfileFor(name, []int{11}, []int{21}, userSettings), 12, 13, 22)
	blank := c.footprint(11)
	c.step("a create that is killed carries on", func(c cluster) {
		c.mustKill(moment{step: "init", host: ip(11)}, "apply", "-f", c.Clusterfile)
		c.apply().Must()
		c.wantMembers([]int{11}, []int{21})
	})
	c.step("bad input changes nothing", rejectsBadSelections)
	c.step("a second operator is refused, and Ctrl-C stops the first", func(c cluster) {
		code, stderr := c.watch(moment{step: "preprocess", host: ip(13)}, func(first *os.Process) {
			c.wantText(c.apply().MustExit(3).Stderr, "locked by", fmt.Sprint("process ", first.Pid))
			_ = first.Signal(os.Interrupt)
		}, "add", "-c", name, "--masters", ip(12)+"-"+ip(13))
		if code != 1 {
			c.t.Fatalf("exit %d after Ctrl-C:\n%s", code, stderr)
		}
	})
	c.step("two masters are added, in spite of a kill", func(c cluster) {
		add := []string{"scale-up", "-c", name, "--masters", ip(12) + "-" + ip(13)}
		c.mustKill(moment{step: "join", host: ip(12)}, add...)
		c.Slipway(add...).Must()
		c.wantMembers(threeMasters, []int{21})
		c.wantBalanced(21, threeMasters...)
		c.wantText(c.Sh(ip(13), "cat /etc/kubernetes/manifests/kube-apiserver.yaml /var/lib/kubelet/config.yaml"), "--event-ttl=90m", "maxPods: 77")
	})
	c.step("the old file is taken for stale", func(c cluster) {
		c.wantText(c.apply().MustExit(3).Stderr, "would undo `slipway add` of "+ip(12), "3 of 3 voters up", "not confirmed")
	})
	c.step("a worker joins from an empty home, and no other worker is contacted", func(c cluster) {
		c.WriteClusterfile(clusterfileFor(name, threeMasters, []int{21}, "    - {ips: ["+ip(22)+"], roles: [node], labels: {pool: b}}\n"+userSettings))
		elsewhere := c.fromEmptyHome()
		elsewhere.apply().Must()
		c.wantMembers(threeMasters, twoWorkers)
		c.want("hosts contacted", elsewhere.contacted(), ips(11, 12, 13, 22))
		c.want("pool b", strings.Fields(c.Sh(ip(11), "kubectl get nodes -l pool=b -o name")), []string{"node/" + nodeName(22)})
	})
	c.step("labels and taints follow the file", func(c cluster) {
		c.Sh(ip(11), "kubectl label node "+nodeName(22)+" theirs=kept")
		c.WriteClusterfile(clusterfileFor(name, threeMasters, []int{21}, "    - {ips: ["+ip(22)+"], roles: [node], taints: ['slow=yes:PreferNoSchedule']}\n"+userSettings))
		c.apply().Must()
		marks := c.Sh(ip(11), "kubectl get node "+nodeName(22)+" -o jsonpath='{.metadata.labels.pool},{.metadata.labels.theirs},{.spec.taints[*].key}'")
		c.want("marks", []string{marks}, []string{",kept,slow"})
		c.wantEmptyPlan()
	})
	c.step("a disruption budget stops a removal", heldByBudget)
	c.step("a worker is drained and removed", func(c cluster) {
		c.Slipway("delete", "-c", name, "--nodes", ip(21), "--force").Must()
		c.wantMembers(threeMasters, []int{22})
		c.want("where web runs", strings.Fields(c.Sh(ip(11), "kubectl get pods -l app=web -o jsonpath='{.items[*].spec.nodeName} {.items[*].status.containerStatuses[*].ready}'")),
			[]string{nodeName(22), "true"})
	})
	c.step("the first master and another go, in spite of a kill", func(c cluster) {
		remove := []string{"scale-down", "-c", name, "--masters", ip(11) + "," + ip(12), "--yes"}
		c.mustKill(moment{step: "leave", host: ip(11)}, remove...)
		c.Slipway(remove...).Must()
		c.wantMembers([]int{13}, []int{22})
		c.wantBalanced(22, 13)
		c.wantForgotten(11, 13, 22)
		if diff := cmp.Diff(blank, c.footprint(11)); diff != "" {
			c.t.Errorf("the removed master differs from before (-blank +removed):\n%s", diff)
		}
	})
	c.step("one master's address gives the Clusterfile back", func(c cluster) {
		elsewhere := c.fromEmptyHome()
		elsewhere.Lab = elsewhere.WithEnv("PASSWORD=" + password)
		c.WriteClusterfile(elsewhere.Slipway("clusterfile", "--from", ip(13), "--passwd-env", "PASSWORD").Must().Stdout)
		c.wantText(elsewhere.Slipway("plan", "-f", c.Clusterfile, "--passwd-env", "PASSWORD").Must().Stdout, "needs no change")
	})
}

func rejectsBadSelections(c cluster) {
	c.wantText(c.Slipway("delete", "-c", c.Name, "--nodes", ip(22), "--yes").MustExit(2).Stderr, "not a member")
	c.wantText(c.Slipway("delete", "-c", c.Name, "--nodes", ip(11), "--yes").MustExit(2).Stderr, "is a master")
	c.wantText(c.Slipway("add", "-c", c.Name, "--masters", ip(21)).MustExit(2).Stderr, "is a node")
	c.wantText(c.Slipway("delete", "-c", c.Name, "--masters", ip(11), "--yes").MustExit(3).Stderr, "last-master")
	c.wantText(c.Slipway("delete", "-c", c.Name, "--nodes", ip(21)).MustExit(3).Stderr, "not confirmed")
	c.wantText(c.Slipway("recover", "-c", c.Name, "--from", ip(11), "--yes").MustExit(3).Stderr, "has its quorum")

	c.WriteClusterfile(clusterfileFor("another", []int{11}, []int{21}, ""))
	c.wantText(c.apply("--yes").MustExit(2).Stderr, `belongs to cluster "`+c.Name)
	c.Slipway("reset", "--from", ip(21), "-p", password, "--yes").MustExit(2)

	// A second cluster's file that has the same name, and then also one of this cluster's workers.
	c.WriteClusterfile(clusterfileFor(c.Name, []int{12}, nil, userSettings))
	c.wantText(c.apply("--yes").MustExit(3).Stderr, "name-taken")
	c.Slipway("reset", "-f", c.Clusterfile, "--yes").Must()
	c.WriteClusterfile(clusterfileFor(c.Name, []int{12}, []int{21}, ""))
	c.wantText(c.Slipway("reset", "-f", c.Clusterfile, "--yes").Must().Stderr, ip(21)+" belongs to another cluster")

	c.WriteClusterfile(clusterfileFor(c.Name, []int{11}, []int{21}, userSettings))
	if status := c.status(); !status.Healthy {
		c.t.Fatalf("status: %+v", status)
	}
	c.wantEmptyPlan()
}

func heldByBudget(c cluster) {
	budget := "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: web}\nspec: {minAvailable: 1, selector: {matchLabels: {app: web}}}\n"
	c.Sh(ip(11), "kubectl cordon "+nodeName(22))
	c.create(11, webServer("web", 1, "")+"---\n"+budget)
	c.awaitRollout(11, "web")
	c.eventually(time.Minute, 11, "kubectl get pdb web -o jsonpath='{.status.currentHealthy}' | grep -x 1")
	remove := []string{"delete", "-c", c.Name, "--nodes", ip(21), "--yes"}
	c.wantText(c.Slipway(remove...).MustExit(3).Stderr, "disruption budget default/web", "evicts default/web-")

	// With a second replica that cannot start, the budget is only spent, so the drain begins and fails.
	c.Sh(ip(11), "kubectl cordon "+nodeName(21)+"; kubectl scale deployment web --replicas 2")
	c.eventually(time.Minute, 11, "kubectl get pdb web -o jsonpath='{.status.expectedPods}' | grep -x 2")
	c.Sh(ip(11), "kubectl taint node "+nodeName(21)+" full:NoSchedule; kubectl uncordon "+nodeName(21))
	c.wantText(c.Slipway(append(remove, "--wait-timeout", "5s")...).MustExit(1).Stderr, "drain", "budget web needs 1 healthy", "--wait-timeout")
	c.want("cordoned", strings.Fields(c.Sh(ip(11), "kubectl get nodes --field-selector spec.unschedulable=true -o name")), []string{"node/" + nodeName(22)})
	c.Sh(ip(21), "systemctl is-active kubelet && crictl ps --name web -q | grep .")
	c.Sh(ip(11), "kubectl delete pdb web; kubectl scale deployment web --replicas 1; kubectl uncordon "+nodeName(22))
}

// contacted are the hosts to which this home's runs have sent a command.
func (c cluster) contacted() []string {
	c.t.Helper()
	logs, _ := filepath.Glob(filepath.Join(c.Home, "sites", "*", "logs", "*.log"))
	var hosts []string
	for _, path := range logs {
		log, err := os.ReadFile(path)
		if err != nil {
			c.t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`host="([0-9.]+):22"`).FindAllSubmatch(log, -1) {
			hosts = append(hosts, string(match[1]))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}
