package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// countingHost is a loopback port that counts connections, and drops them.
func countingHost(t *testing.T) (address string, connections *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	connections = new(atomic.Int32)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			conn.Close()
		}
	}()
	return listener.Addr().String(), connections
}

func runArgs(t *testing.T, args ...string) error {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(t.Output())
	root.SetErr(t.Output())
	return root.ExecuteContext(t.Context())
}

func writeOneMaster(t *testing.T, address, image, login string) string {
	t.Setenv("SLIPWAY_HOME", t.TempDir())
	file := filepath.Join(t.TempDir(), "Clusterfile")
	text := fmt.Sprintf("apiVersion: apps.sealos.io/v1beta1\nkind: Cluster\nmetadata: {name: one}\nspec:\n  image: [%q]\n  ssh: {%s}\n  hosts: [{ips: [%q], roles: [master]}]\n", image, login, address)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestApplyRejectsBadInputBeforeContactingAHost(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "v1.34.3") {
			http.NotFound(w, r)
		}
	}))
	defer upstream.Close()
	t.Setenv("SLIPWAY_KUBERNETES_URL", upstream.URL)
	absent := upstream.Listener.Addr().String() + "/labring/kubernetes:v1.27.5"
	for name, test := range map[string]struct{ image, login, want string }{
		"another image":          {absent, "passwd: x", "Clusterfile:5: image " + absent + " cannot be had"},
		"an unsupported version": {"kubernetes:v9.9.9", "passwd: x", "Clusterfile:5:"},
		"no such release":        {"kubernetes:v1.34.99", "passwd: x", "Clusterfile:5: image kubernetes:v1.34.99 is not in the store and cannot be built"},
		"a missing key":          {"kubernetes:v1.34.3", "pk: ./absent", "absent"},
		"an unset variable":      {"kubernetes:v1.34.3", "passwdEnv: SLIPWAY_TEST_UNSET", "SLIPWAY_TEST_UNSET"},
		"a wrong type":           {"kubernetes:v1.34.3", "port: [22]", "Clusterfile:6:"},
	} {
		t.Run(name, func(t *testing.T) {
			address, connections := countingHost(t)
			err := runArgs(t, "apply", "-f", writeOneMaster(t, address, test.image, test.login))
			if fault.ExitCode(err) != 2 || !strings.Contains(err.Error(), test.want) || connections.Load() != 0 {
				t.Fatalf("exit %d after %d connections: %v", fault.ExitCode(err), connections.Load(), err)
			}
		})
	}
}

func TestAnImageThatNeitherUpstreamNorAMasterHasIsBadInput(t *testing.T) {
	upstream, _ := countingHost(t)
	t.Setenv("SLIPWAY_KUBERNETES_URL", "http://"+upstream)
	address, _ := countingHost(t)
	err := runArgs(t, "apply", "-f", writeOneMaster(t, address, "kubernetes:v1.34.3", "passwd: x"))
	if fault.ExitCode(err) != 2 || !strings.Contains(err.Error(), "Clusterfile:5: image kubernetes:v1.34.3 is not in the store") {
		t.Fatalf("exit %d: %v", fault.ExitCode(err), err)
	}
}

func TestVerbsRejectWhatTheyCannotActOn(t *testing.T) {
	t.Setenv("SLIPWAY_HOME", t.TempDir())
	for command, want := range map[string]string{
		"status -c nobody":                           `no cluster named "nobody"`,
		"reset -c ../.. --yes":                       "no cluster named",
		"delete --yes":                               "no host is given",
		"add --masters 127.0.0.2 --nodes 127.0.0.2":  "given twice",
		"recover":                                    "--from",
		"status --from 127.0.0.2,127.0.0.3 --port 1": "one master",
	} {
		if err := runArgs(t, strings.Fields(command)...); fault.ExitCode(err) != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: exit %d: %v", command, fault.ExitCode(err), err)
		}
	}
}
