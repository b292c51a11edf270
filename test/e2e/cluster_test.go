// Package e2e drives the slipway program against real clusters on lab hosts.
package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/labtest"
	"github.com/slipway-k8s/slipway/pkg/processor"
)

const (
	version  = "v1.34.3"
	password = `it's a "lab" $password`
	root     = "../.."
)

// cluster is a lab with the image in its home.
type cluster struct {
	*labtest.Lab
	t *testing.T
}

// clusterfileFor lists hosts by the last part of their address. more follows the host groups.
func clusterfileFor(name string, masters, workers []int, more string) string {
	text := fmt.Sprintf("apiVersion: apps.sealos.io/v1beta1\nkind: Cluster\nmetadata: {name: %s}\nspec:\n  image: [kubernetes:%s]\n  ssh: {passwd: %q}\n  hosts:\n", name, version, password)
	text += fmt.Sprintf("    - {ips: [%s], roles: [master]}\n", strings.Join(ips(masters...), ", "))
	if len(workers) > 0 {
		text += fmt.Sprintf("    - {ips: [%s], roles: [node]}\n", strings.Join(ips(workers...), ", "))
	}
	return text + more
}

func ip(host int) string { return fmt.Sprintf("10.77.0.%d", host) }

func nodeName(host int) string { return fmt.Sprintf("host-10-77-0-%d", host) }

func ips(hosts ...int) []string { return each(hosts, ip) }

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

var buildImage sync.Once

// imageStore is shared by the tests, and kept between runs.
func imageStore(t *testing.T) string {
	t.Helper()
	home, err := filepath.Abs(root + "/bin/e2e-home")
	if err != nil {
		t.Fatal(err)
	}
	buildImage.Do(func() {
		programs := labtest.Run(t, exec.Command(root+"/hack/lab-image/build.sh", version)).Must()
		build := exec.Command(labtest.Binary(t), "image", "kubernetes", version, "--from", strings.TrimSpace(programs.Stdout))
		build.Env = append(os.Environ(), "SLIPWAY_HOME="+home)
		labtest.Run(t, build).Must()
	})
	return filepath.Join(home, "images")
}

// startHosts boots blank hosts.
func startHosts(t *testing.T, clusterfile string, spares ...int) cluster {
	t.Helper()
	return startWithVMs(t, clusterfile, nil, spares...)
}

func startWithVMs(t *testing.T, clusterfile string, vms []int, spares ...int) cluster {
	t.Helper()
	labtest.RequireRoot(t)
	store := imageStore(t)
	c := cluster{labtest.StartWithVMs(t, clusterfile, ips(vms...), ips(spares...)...), t}
	c.linkStore(c.Home, store)
	return c
}

func (c cluster) linkStore(home, store string) {
	c.t.Helper()
	if err := os.Symlink(store, filepath.Join(home, "images")); err != nil {
		c.t.Fatal(err)
	}
}

// step is a subtest that the rest builds on, so its failure ends the test.
func (c cluster) step(name string, run func(c cluster)) {
	c.t.Helper()
	if !c.t.Run(name, func(t *testing.T) { run(cluster{c.For(t), t}) }) {
		c.t.FailNow()
	}
}

func (c cluster) apply(flags ...string) labtest.Result {
	c.t.Helper()
	return c.Slipway(append([]string{"apply", "-f", c.Clusterfile}, flags...)...)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func (c cluster) plan() processor.Plan {
	c.t.Helper()
	return decode[processor.Plan](c.t, c.Slipway("plan", "-f", c.Clusterfile, "-o", "json").Must().Stdout)
}

func (c cluster) status() processor.Status {
	c.t.Helper()
	return decode[processor.Status](c.t, c.Slipway("status", "-c", c.Name, "-o", "json").Must().Stdout)
}

func (c cluster) wantEmptyPlan() {
	c.t.Helper()
	if plan := c.plan(); len(plan.Changes) > 0 {
		c.t.Fatalf("the next plan is not empty: %+v", plan.Changes)
	}
}

func (c cluster) want(what string, got, want []string) {
	c.t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		c.t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func (c cluster) wantText(text string, parts ...string) {
	c.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// wantMembers asks Kubernetes and etcd themselves, not slipway.
func (c cluster) wantMembers(masters, workers []int) {
	c.t.Helper()
	nodes := c.Sh(ip(masters[0]), `kubectl get nodes -o jsonpath='{range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}'`)
	c.want("nodes", strings.Fields(nodes), each(slices.Concat(masters, workers), func(host int) string { return nodeName(host) + "=True" }))
	c.want("etcd members", c.etcdMembers(masters[0]), each(masters, nodeName))
}

// etcdMembers marks those that have no vote.
func (c cluster) etcdMembers(master int) []string {
	c.t.Helper()
	type member struct {
		Name      string
		IsLearner bool
	}
	list := decode[struct{ Members []member }](c.t, c.Sh(ip(master), `cd /etc/kubernetes/pki/etcd
		curl -sS --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key -d '{}' https://127.0.0.1:2379/v3/cluster/member/list`))
	return each(list.Members, func(m member) string {
		if m.IsLearner {
			return m.Name + " (learner)"
		}
		return m.Name
	})
}

// eventually repeats a script until it succeeds, and returns its output.
func (c cluster) eventually(limit time.Duration, host int, script string) string {
	c.t.Helper()
	for deadline := time.Now().Add(limit); ; time.Sleep(250 * time.Millisecond) {
		result := c.OnHost(ip(host), "sh", "-ec", script)
		if result.Code == 0 {
			return strings.TrimSpace(result.Stdout)
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("still failing on %s after %s: %s", ip(host), limit, result)
		}
	}
}

func (c cluster) create(master int, manifest string) {
	c.t.Helper()
	cmd := c.HostCommand(ip(master), "kubectl", "apply", "-f", "-")
	cmd.Stdin = strings.NewReader(manifest)
	labtest.Run(c.t, cmd).Must()
}

// webServer is a Deployment and a Service, whose pods answer with the name of their node.
func webServer(name string, replicas int, podSpec string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      %[3]s
      terminationGracePeriodSeconds: 3
      containers:
        - name: web
          image: slipway.test/busybox:lab
          command: [sh, -c, 'echo $NODE >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec:
  selector: {app: %[1]s}
  ports: [{port: 80, targetPort: 8080}]
`, name, replicas, podSpec)
}

func (c cluster) awaitRollout(master int, name string) {
	c.t.Helper()
	c.Sh(ip(master), "kubectl rollout status --timeout=2m deployment/"+name)
}

// footprint is what Kubernetes and Slipway could have left on a host. kubectl's cache is the test's own.
func (c cluster) footprint(host int) string {
	c.t.Helper()
	return c.Sh(ip(host), `set +e
		find /etc /opt /root /usr/local /usr/libexec /var/lib /var/log -xdev -path /var/lib/systemd -prune -o -path /var/lib/dpkg -prune -o -path /root/.kube/cache -prune -o -path /var/log/journal -prune -o -print | grep -vx /root/.kube | sort
		ls /run | grep -E 'slipway|containerd'
		cat /etc/hosts /proc/sys/net/ipv4/ip_forward
		ip -br link | sed 's|[@ ].*||'; ip route; nft list tables | grep -vE ' (filter|mangle|nat)$'; iptables-save | grep -E 'KUBE|CNI'
		grep -E 'kubelet|containerd|netns' /proc/mounts; ps -eo comm | grep -E 'kube|containerd|etcd|pause|slipway|httpd|coredns'; true`)
}
