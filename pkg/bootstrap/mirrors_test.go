package bootstrap

import (
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func TestAWorkerAsksEveryMasterAndAMasterOnlyItself(t *testing.T) {
	masters := []netip.Addr{netip.MustParseAddr("fd00::1"), netip.MustParseAddr("fd00::2")}
	for _, c := range []struct {
		role     clusterfile.Role
		ip, want string
	}{
		{clusterfile.Master, "fd00::2", "https://[fd00::2]:5055"},
		{clusterfile.Node, "fd00::10", "https://[fd00::1]:5055 https://[fd00::2]:5055"},
		{clusterfile.Node, "fd00::11", "https://[fd00::2]:5055 https://[fd00::1]:5055"},
	} {
		host := claimed(c.role)
		host.IP = netip.MustParseAddr(c.ip)
		listed := regexp.MustCompile(`https://[^"]*`).FindAllString(string(mirrorsFile(host, masters).Content), -1)
		if got := strings.Join(listed, " "); got != c.want {
			t.Errorf("%s %s asks %s", c.role, c.ip, got)
		}
	}
}
