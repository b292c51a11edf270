//go:build long

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/pkg/processor"
)

const (
	shopNamespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {team: sales}, annotations: {owner: ada}}\n"
	shopDatabase  = "---\napiVersion: slipway/v1\nkind: Postgres\nmetadata: {name: db, namespace: shop}\nspec: {instances: 2, size: 1Gi}\n"
	shopMetadata  = "kubectl get namespace shop -o jsonpath='{.metadata.labels} {.metadata.annotations}'"
	shopMaster    = 11
)

// clerk inserts numbers, each on a new connection, and prints those whose commit was acknowledged, with the time.
// It knows only what the ConfigMap says, and sits on the master, which is never drained.
func clerk(image string, connection map[string]string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: clerk, namespace: shop}
spec:
  nodeName: %s
  terminationGracePeriodSeconds: 0
  containers:
    - name: clerk
      image: %s
      env:
        - {name: PGHOST, value: %q}
        - {name: PGPORT, value: %q}
        - {name: PGDATABASE, value: %q}
        - {name: PGUSER, value: %q}
        - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: %q, key: password}}}
        - {name: PGCONNECT_TIMEOUT, value: "2"}
      command:
        - sh
        - -c
        - |
          until psql -qc 'create table if not exists orders (n int primary key)' 2>/dev/null; do sleep 1; done
          for n in $(seq 100000); do
            timeout 10 psql -qc "insert into orders values ($n)" 2>/dev/null && echo $n $(date +%%s)
            sleep 0.1
          done
`, nodeName(shopMaster), image, connection["host"], connection["port"], connection["database"], connection["user"], connection["secret"])
}

func TestPostgres(t *testing.T) {
	addBundle(t, "local-path")
	addBundle(t, "cloudnative-pg")
	workers := []int{21, 22, 23}
	file := func(documents string) string {
		return clusterfileFor("e2e-postgres", []int{shopMaster}, workers, documents)
	}
	c := startHosts(t, file(localStorage))
	c.apply().Must()
	c.create(shopMaster, shopNamespace)

	c.step("a database starts in an existing namespace, and says how to connect", func(c cluster) {
		before, began := c.Sh(ip(shopMaster), shopMetadata), time.Now()
		c.WriteClusterfile(file(localStorage + shopDatabase))
		c.apply().Must()
		c.t.Logf("installing the operator and two instances took %s", time.Since(began).Round(time.Second))
		c.wantEmptyPlan()
		c.want("the namespace", []string{c.Sh(ip(shopMaster), shopMetadata)}, []string{before})
		database := c.healthyDatabase()
		connection := decode[map[string]string](c.t, c.inShop("get configmap "+database.ConfigMap+" -o jsonpath={.data}"))
		c.want("names", []string{connection["secret"], connection["service"], connection["readOnlyService"]}, []string{database.Secret, database.Service, database.ReadOnlyService})
		c.inShop("get secret/" + database.Secret + " service/" + database.Service + " service/" + database.ReadOnlyService)
		c.create(shopMaster, clerk(c.inShop("get cluster db -o jsonpath={.spec.imageName}"), connection))
		c.wantAllOrders()
	})
	c.step("the primary's host is scaled down during inserts", func(c cluster) {
		leaving := c.hostOf(c.healthyDatabase().Primary, workers)
		workers = slices.DeleteFunc(workers, func(host int) bool { return host == leaving })
		c.WriteClusterfile(file(localStorage + shopDatabase))
		c.wantText(strings.Join(detailsOf(c.plan()), "\n"), "switch the primary of database shop/db over", "anew on another node")
		began := time.Now()
		c.apply("--yes").Must()
		c.t.Logf("the scale-down took %s", time.Since(began).Round(time.Second))
		c.wantMembers([]int{shopMaster}, workers)
		c.healthyDatabase()
		c.want("the instances' nodes", strings.Fields(c.inShop("get pods -l cnpg.io/podRole=instance -o jsonpath={..nodeName}")), each(workers, nodeName))
		c.wantAllOrders()
		c.wantEmptyPlan()
	})
	c.step("dropping the document deletes the database only with the flag", func(c cluster) {
		c.WriteClusterfile(file(localStorage))
		c.apply("--yes").Must()
		c.wantAllOrders()
		c.apply("--yes", "--allow-data-loss").Must()
		c.want("what is left", strings.Fields(c.inShop("get clusters,pvc,configmaps -o name")), []string{"configmap/kube-root-ca.crt"})
		c.want("operators", strings.Fields(c.Sh(ip(shopMaster), "kubectl -n cnpg-system get deployments -o name")), nil)
		c.wantText(c.Sh(ip(shopMaster), shopMetadata), "sales", "ada")
		c.wantEmptyPlan()
	})
}

func (c cluster) inShop(arguments string) string {
	c.t.Helper()
	return strings.TrimSpace(c.Sh(ip(shopMaster), "kubectl -n shop "+arguments))
}

func (c cluster) hostOf(pod string, among []int) int {
	c.t.Helper()
	return among[slices.Index(each(among, nodeName), c.inShop("get pod "+pod+" -o jsonpath={.spec.nodeName}"))]
}

func (c cluster) healthyDatabase() processor.DatabaseStatus {
	c.t.Helper()
	status := c.status()
	if !status.Healthy || len(status.Databases) != 1 || status.Databases[0].Ready != 2 {
		c.t.Fatalf("status: %+v", status)
	}
	return status.Databases[0]
}

// wantAllOrders waits for more inserts to succeed, and then looks for every acknowledged row in each instance.
func (c cluster) wantAllOrders() {
	c.t.Helper()
	const count = "kubectl -n shop logs clerk 2>/dev/null | wc -l"
	c.eventually(2*time.Minute, shopMaster, fmt.Sprintf("test $(%s) -gt $((%s + 20))", count, strings.TrimSpace(c.Sh(ip(shopMaster), count))))
	var acknowledged []string
	var last, pause int
	for line := range strings.Lines(c.inShop("logs clerk")) {
		var n, at int
		if _, err := fmt.Sscan(line, &n, &at); err != nil {
			c.t.Fatalf("the clerk says %q", line)
		}
		if last > 0 {
			pause = max(pause, at-last)
		}
		acknowledged, last = append(acknowledged, strconv.Itoa(n)), at
	}
	for _, pod := range strings.Fields(c.inShop("get pods -l cnpg.io/podRole=instance -o name")) {
		stored := strings.Fields(c.eventually(time.Minute, shopMaster, fmt.Sprintf(
			"kubectl -n shop exec %s -c postgres -- psql app -Atc 'select n from orders' >/tmp/rows; grep -qx %s /tmp/rows; cat /tmp/rows", pod, acknowledged[len(acknowledged)-1])))
		c.want("acknowledged rows that "+pod+" lacks", slices.DeleteFunc(slices.Clone(acknowledged), func(n string) bool { return slices.Contains(stored, n) }), nil)
	}
	c.t.Logf("all %d acknowledged rows of %s attempts are in each instance; the longest pause so far was %d s", len(acknowledged), acknowledged[len(acknowledged)-1], pause)
}
