package bootstrap

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const (
	// containerd reads this for each pull, and ends the list with the image's own registry.
	mirrorsPath   = "/etc/containerd/certs.d/_default/hosts.toml"
	mirrorsHeader = "# Written by Slipway. To set up one registry, give it a directory of its own beside this one.\n"
	// containerd goes down the list anew for each manifest and layer, and a dead master costs the timeout each time.
	mirrorEntry = `
[host."https://%s"]
capabilities = ["pull", "resolve"]
ca = %q
client = %q
dial_timeout = "1s"
`
)

// mirrorsFile has containerd ask the masters for an image first. Workers start at different ones, to share the load.
func mirrorsFile(host *checker.Host, masters []netip.Addr) protocol.File {
	if host.Role == clusterfile.Master {
		masters = []netip.Addr{host.IP}
	}
	var text strings.Builder
	text.WriteString(mirrorsHeader)
	first := int(host.IP.As16()[15])
	for i := range masters {
		fmt.Fprintf(&text, mirrorEntry, netip.AddrPortFrom(masters[(first+i)%len(masters)], config.MirrorPort), agentCAFile, agentCredentialsFile)
	}
	return textFile(mirrorsPath, text.String())
}
