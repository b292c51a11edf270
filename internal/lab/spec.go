// Package lab runs throwaway Debian hosts, with real systemd and sshd, in namespaces or VMs on this machine.
// Each lab has a network of its own with no way out. It needs Linux and root.
package lab

import (
	"net/netip"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const maxHosts = 100

// Gateway is the address that hosts see commands run by Exec come from, and their default router.
// No host can have a link-local address, so it never collides with one, whenever that host is added.
var Gateway = netip.MustParseAddr("169.254.77.1")

var labName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// Host is a machine to boot.
type Host struct {
	IP    netip.Addr
	Login Login
	// VM asks for a QEMU machine with a kernel of its own, in place of namespaces.
	VM bool
}

// Login is what a host's sshd accepts. With no password and no key, that is the usual keys in ~/.ssh.
type Login struct {
	User          string
	Port          uint16
	Password      string
	KeyFile       string
	KeyData       string
	KeyPassphrase string
}

// Status describes a lab.
type Status struct {
	Name  string       `json:"name"`
	Hosts []HostStatus `json:"hosts"`
}

// HostStatus describes one host of a lab.
type HostStatus struct {
	IP      netip.Addr `json:"ip"`
	Name    string     `json:"name"`
	User    string     `json:"user"`
	Port    uint16     `json:"port"`
	VM      bool       `json:"vm"`
	Running bool       `json:"running"`
}

func checkName(name string) error {
	if !labName.MatchString(name) {
		return fault.BadInput("%q cannot name a lab: use up to 128 letters, digits, dots, dashes and underscores, starting with a letter or digit", name)
	}
	return nil
}

func checkHosts(hosts []Host) error {
	if len(hosts) > maxHosts {
		return fault.BadInput("a lab holds at most %d hosts, not %d", maxHosts, len(hosts))
	}
	seen := map[netip.Addr]bool{}
	for _, host := range hosts {
		switch ip := host.IP; {
		case ip.IsLoopback():
			return fault.BadInput("a lab host cannot have the loopback address %s: use one such as 10.77.0.11", ip)
		case !ip.IsGlobalUnicast() || ip.Zone() != "" || ip.Is4In6():
			return fault.BadInput("a lab host cannot have the address %s: use an ordinary unicast one, such as 10.77.0.11", ip)
		case seen[ip]:
			return fault.BadInput("%s is given twice", ip)
		}
		seen[host.IP] = true
	}
	return nil
}

func hostname(ip netip.Addr) string {
	return "host-" + strings.NewReplacer(".", "-", ":", "-").Replace(ip.StringExpanded())
}
