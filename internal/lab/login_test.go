//go:build linux

package lab_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/labtest"
)

func TestHostsAcceptTheClusterfilesLogins(t *testing.T) {
	const password = ` a:b'c"d $(e) \f #ü` + "\t"
	keyText, key := lab.NewKey(t, "open sesame")
	keyFile := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(keyFile, []byte(keyText), 0o600))

	l := labtest.Start(t, clusterfile("test-lab-logins", "{}", fmt.Sprintf(`[
    {ips: [10.77.0.1], roles: [master], ssh: {user: alice, passwd: %q, port: 2222}},
    {ips: [192.168.5.255], roles: [node], ssh: {user: operator, pk: %q, pkPasswd: open sesame}}]`, password, keyFile)))

	alice := mustLogIn(t, l, "10.77.0.1:2222", "alice", ssh.Password(password))
	equal(t, "sudo with the password", alice.output(t, "sudo -S id -u", password+"\n"), "0")
	equal(t, "sudo without it", alice.output(t, "sudo -kn id -u", ""), "")
	if _, err := logIn(t, l, "10.77.0.1:2222", "alice", ssh.Password("wrong")); err == nil {
		t.Error("a wrong password was accepted")
	}
	if _, err := l.DialContext(t.Context(), "tcp", "10.77.0.1:22"); err == nil {
		t.Error("port 22 is open too")
	}

	operator := mustLogIn(t, l, "192.168.5.255:22", "operator", ssh.PublicKeys(key))
	equal(t, "sudo of a key login", operator.output(t, "sudo -n id -u", ""), "0")

	for _, command := range []string{"hostname", "cat /etc/machine-id", "cat /proc/sys/kernel/random/boot_id"} {
		if one, other := alice.output(t, command, ""), operator.output(t, command, ""); one == other || one == "" {
			t.Errorf("%s gives %q and %q", command, one, other)
		}
	}
	if alice.hostKey == operator.hostKey {
		t.Error("the hosts share a key")
	}

	equal(t, "greeting from the other subnet", greeting(l, "10.77.0.1", "192.168.5.255/22"), "SSH-")
	equal(t, "greeting from the first subnet", greeting(l, "192.168.5.255", "10.77.0.1/2222"), "SSH-")

	record, err := os.ReadFile(filepath.Join(lab.LabsDir, l.Name, "lab.json"))
	must(t, err)
	if strings.Contains(string(record), "$(e)") || strings.Contains(string(record), "sesame") {
		t.Errorf("the lab stores a secret:\n%s", record)
	}
}

func TestUpAgainAddsHostsAndAppliesAChangedLogin(t *testing.T) {
	l := labtest.Start(t, oneHost("test-lab-again"))
	const identity = "cat /proc/sys/kernel/random/boot_id /etc/ssh/*.pub"
	const sshd = "systemctl show --property=InvocationID ssh"
	before, sshdBefore := l.Sh(oneIP, identity), l.Sh(oneIP, sshd)

	l.Up("10.77.0.255:2200")
	mustLogIn(t, l, "10.77.0.255:2200", "root", ssh.Password("secret"))
	equal(t, "greeting from the subnet's last address", greeting(l, oneIP, "10.77.0.255/2200"), "SSH-")
	equal(t, "sshd of the unchanged host", l.Sh(oneIP, sshd), sshdBefore)

	long := strings.Repeat("long\n", 30)
	l.WriteClusterfile(strings.Replace(oneHost(l.Name), "passwd: secret", fmt.Sprintf("port: 23, passwd: %q", long), 1))
	l.Up()
	mustLogIn(t, l, oneIP+":23", "root", ssh.Password(long))
	equal(t, "the first host", l.Sh(oneIP, identity), before)
}

func TestIPv6HostsReachEachOtherAcrossSubnets(t *testing.T) {
	labtest.RequireRoot(t)
	if !exists("/proc/sys/net/ipv6") {
		t.Skip("this kernel has no IPv6")
	}
	l := labtest.Start(t, clusterfile("test-lab-ipv6", "{passwd: secret}", `[{ips: ["fd00:1::1"], roles: [master]}]`), "fd00:2::1")
	mustLogIn(t, l, "[fd00:1::1]:22", "root", ssh.Password("secret"))
	equal(t, "greeting", greeting(l, "fd00:1::1", "fd00:2::1/22"), "SSH-")
}

// greeting returns the first bytes that the host at from reads from "ip/port".
func greeting(l *labtest.Lab, from, to string) string {
	return l.OnHost(from, "timeout", "20", "bash", "-c", "head -c4 </dev/tcp/"+to).Stdout
}
