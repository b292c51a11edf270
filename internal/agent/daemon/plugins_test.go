//go:build linux

package daemon

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestUpstreamPluginsConnectPodsOnHostsWithNoIPTables(t *testing.T) {
	t.Parallel()
	plugins := findPlugins(t)
	s := newSite(t, false)
	a, far := s.join(s.newNode(7, 1)), s.join(s.newNode(8, 3))
	podA, podFar := newMachine(t), newMachine(t)
	a.runPlugins(plugins, podA)
	far.runPlugins(plugins, podFar)
	podFar.serveCallersAddress()
	podA.expectSeenAs(a.podAddresses(2), far.podAddresses(2))
	a.expectSeenAs([]string{"10.128.1.0", "fd00:128:0:1::"}, far.podAddresses(2))
	if mtu := podA.link("eth0").Attrs().MTU; mtu != 1450 {
		t.Errorf("the pod's MTU is %d", mtu)
	}
	const lease = "networks/slipway/10.128.1.2"
	must(t, contains(a.read(lease), "pod"))
	a.cleanup()
	if _, err := a.LinkByName("slipway0"); err == nil || a.read(lease) != "" {
		t.Error("the plugins' bridge or lease outlived the cleanup")
	}
}

func findPlugins(t *testing.T) string {
	for _, dir := range append(filepath.SplitList(os.Getenv("CNI_PATH")), "/opt/cni/bin", "/usr/lib/cni") {
		if _, err := os.Stat(filepath.Join(dir, "bridge")); err == nil {
			return dir
		}
	}
	t.Skip("needs the CNI plugins in $CNI_PATH, /opt/cni/bin or /usr/lib/cni")
	return ""
}

// runPlugins adds pod to the network as a container runtime would.
func (n *node) runPlugins(dir string, pod *machine) {
	n.awaitLog("wrote CNI config")
	var list struct {
		CNIVersion, Name json.RawMessage
		Plugins          []map[string]json.RawMessage
	}
	must(n.t, json.Unmarshal([]byte(n.read(cniConfig)), &list))
	var result json.RawMessage
	for _, plugin := range list.Plugins {
		var program string
		must(n.t, json.Unmarshal(plugin["type"], &program))
		plugin["cniVersion"], plugin["name"], plugin["prevResult"] = list.CNIVersion, list.Name, result
		input, err := json.Marshal(plugin)
		must(n.t, err)
		command := exec.Command(filepath.Join(dir, program))
		command.Stdin = bytes.NewReader(input)
		command.Env = []string{
			"CNI_COMMAND=ADD", "CNI_CONTAINERID=pod", "CNI_IFNAME=eth0", "CNI_PATH=" + dir,
			fmt.Sprintf("CNI_NETNS=/proc/%d/fd/%d", os.Getpid(), pod.ns),
		}
		n.inside(func() { result, err = command.Output() })
		if err != nil {
			n.t.Fatalf("%s: %v: %s", program, err, result)
		}
	}
}
