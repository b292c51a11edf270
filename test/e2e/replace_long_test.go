//go:build long

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/labtest"
)

// clients runs on a worker. It writes through the VIP, noting each write that is acknowledged,
// and notes how many replicas of web are available and whether its Service answers.
const clients = `cd /tmp
api() { path=$1; shift; curl -fsS -m 5 --cacert /etc/kubernetes/pki/ca.crt --cert admin.pem "$@" https://apiserver.cluster.local:6443$path; }
i=0
while [ ! -e stop ]; do
	i=$((i + 1))
	if api /api/v1/namespaces/default/configmaps -o /dev/null -H 'Content-Type: application/json' -d "{\"metadata\": {\"name\": \"write-$i\"}}"
	then echo configmap/write-$i >>acknowledged; else echo $i >>unacknowledged; fi
	if status=$(api /apis/apps/v1/namespaces/default/deployments/web); then echo "$status" | grep -q '"availableReplicas"' && echo up || echo down; fi >>replicas
	curl -fsS -m 3 -o /dev/null --retry 1 --retry-all-errors "http://$1" && echo up >>service || echo down >>service
	sleep 0.3
done; touch stopped`

const onMasters = `nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]`

func TestReplaceAllMastersInOneApply(t *testing.T) {
	const name = "e2e-replace"
	successors := []int{14, 15, 16}
	c := startHosts(t, clusterfileFor(name, threeMasters, []int{21}, ""), successors...)
	c.apply().Must()
	c.create(11, webServer("web", 2, onMasters))
	c.awaitRollout(11, "web")
	service := c.Sh(ip(11), "kubectl get service web -o jsonpath='{.spec.clusterIP}'")
	c.eventually(time.Minute, 21, "curl -fsS -m 2 http://"+service)

	start := c.HostCommand(ip(21), "sh", "-ec", `cat >/tmp/admin.pem; touch /tmp/unacknowledged; setsid -f sh -c "$1" sh "$2" >/tmp/clients.log 2>&1`, "sh", clients, service)
	start.Stdin = strings.NewReader(c.Sh(ip(11), `sed -n 's/.*client-.*-data: //p' /etc/kubernetes/admin.conf | while read -r pem; do echo "$pem" | base64 -d; done`) + "\n")
	labtest.Run(t, start).Must()
	c.eventually(time.Minute, 21, "test -s /tmp/acknowledged")

	c.WriteClusterfile(clusterfileFor(name, successors, []int{21}, ""))
	t.Log(c.fromEmptyHome().apply("--yes").Must().Stderr)
	c.eventually(time.Minute, 21, "touch /tmp/stop; test -e /tmp/stopped")

	c.wantMembers(successors, []int{21})
	c.wantBalanced(21, successors...)
	for _, gone := range threeMasters {
		c.wantForgotten(gone, 14, 21)
	}
	c.wantEmptyPlan()
	lines := func(file string) []string { return strings.Fields(c.Sh(ip(21), "cat /tmp/"+file)) }
	stored, acknowledged := strings.Fields(c.Sh(ip(14), "kubectl get configmaps -o name")), lines("acknowledged")
	t.Logf("%d writes acknowledged and %d not; %d requests to the Service", len(acknowledged), len(lines("unacknowledged")), len(lines("service")))
	c.want("lost writes", slices.DeleteFunc(acknowledged, func(write string) bool { return slices.Contains(stored, write) }), nil)
	c.want("the Deployment was", slices.Compact(lines("replicas")), []string{"up"})
	c.want("its Service was", slices.Compact(lines("service")), []string{"up"})
}
