//go:build linux

package install

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/labtest"
	"github.com/slipway-k8s/slipway/internal/ssh/sshtest"
)

const labIP = "10.77.0.11"

func callAgent[Request any](t *testing.T, lab *labtest.Lab, verb string, request Request) labtest.Result {
	t.Helper()
	body, err := json.Marshal(request)
	must(t, err)
	cmd := lab.HostCommand(labIP, protocol.AgentPath, verb)
	cmd.Stdin = bytes.NewReader(body)
	return labtest.Run(t, cmd)
}

func TestAServiceRestartsOnlyWhenNeededAndIsUndone(t *testing.T) {
	lab := sshtest.Start(t, "test-install", labIP)
	const everything = "find /etc /usr/local /var/lib -xdev ! -path '/var/lib/systemd/*' | sort; cat /proc/sys/net/ipv4/ip_forward"
	before := lab.Sh(labIP, everything)
	agent, err := os.Open(filepath.Join(filepath.Dir(labtest.Binary(t)), "slipway-agent"))
	must(t, err)
	defer agent.Close()
	install := lab.HostCommand(labIP, "sh", "-c", `cat >"$0" && chmod 755 "$0"`, protocol.AgentPath)
	install.Stdin = agent
	labtest.Run(t, install).Must()
	callAgent(t, lab, protocol.VerbClaim, protocol.Claim{Owner: owner, Trees: []string{kubeletDir}}).Must()

	const unitFile, settings = "/etc/systemd/system/" + protocol.KubeletUnit, "/etc/sleeper/settings"
	start := func(digest, command string) labtest.Result {
		unit := "[Service]\nType=exec\nStateDirectory=kubelet\nExecStart=" + command + "\n[Install]\nWantedBy=multi-user.target\n"
		return callAgent(t, lab, protocol.VerbStart, protocol.Start{
			Unit: protocol.KubeletUnit, Digest: digest,
			Files:   []protocol.File{ours(settings), {Path: unitFile, Mode: 0o644, Content: []byte(unit)}},
			Sysctls: []protocol.Sysctl{{Key: "net.ipv4.ip_forward", Value: "1"}, {Key: "net.absent", Value: "1"}},
		})
	}
	var process string
	restarts := func(digest string) bool {
		start(digest, "sleep 600").Must()
		previous := process
		process = lab.Sh(labIP, "pgrep -fx 'sleep 600'")
		return process != previous
	}
	if failure := start("one", "/absent").MustExit(1).Stderr; !strings.Contains(failure, "/absent: No such file") {
		t.Errorf("the journal is not in:\n%s", failure)
	}
	equal(t, true, restarts("one"))
	equal(t, "1", lab.Sh(labIP, "cat /proc/sys/net/ipv4/ip_forward"))
	equal(t, false, restarts("one"))
	equal(t, true, restarts("two"))
	// It may have been started without its settings since.
	lab.Sh(labIP, "rm "+settings)
	equal(t, true, restarts("two"))

	lab.Sh(labIP, "rm "+unitFile+"; systemctl daemon-reload")
	callAgent(t, lab, protocol.VerbUndo, struct{}{}).Must()
	lab.OnHost(labIP, "pgrep", "-fx", "sleep 600").MustExit(1)
	equal(t, before, lab.Sh(labIP, everything))
}
