//go:build linux

package vip

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostnet"
)

// flushConnections ends the connections through vip to masters other than kept.
func flushConnections(vip netip.AddrPort, kept []netip.Addr) error {
	doomed := &doomedFlows{vip: vip, kept: kept}
	count, err := netlink.ConntrackDeleteFilters(netlink.ConntrackTable, netlink.InetFamily(hostnet.Family(vip.Addr())), doomed)
	// With its entry gone, a connection is reset by the guard chains when it next sends. A watch
	// sends nothing, so abort the socket too. That fails for a pod's socket, a closed one, and on
	// kernels without CONFIG_INET_DIAG_DESTROY; those are left to the reset.
	aborted := 0
	for _, client := range doomed.clients {
		if abortSocket(client, vip) == nil {
			aborted++
		}
	}
	if count > 0 {
		slog.Info("flushed connections to withdrawn masters", "entries", count, "sockets", aborted)
	}
	if err != nil {
		return fmt.Errorf("flush connections to withdrawn masters: %w", err)
	}
	return nil
}

// doomedFlows is a conntrack filter that notes the clients of the flows it matches.
type doomedFlows struct {
	vip     netip.AddrPort
	kept    []netip.Addr
	clients []netip.AddrPort
}

func (d *doomedFlows) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	dialled := netip.AddrPortFrom(hostnet.Addr(flow.Forward.DstIP), flow.Forward.DstPort)
	if flow.Forward.Protocol != unix.IPPROTO_TCP || dialled != d.vip || slices.Contains(d.kept, hostnet.Addr(flow.Reverse.SrcIP)) {
		return false
	}
	d.clients = append(d.clients, netip.AddrPortFrom(hostnet.Addr(flow.Forward.SrcIP), flow.Forward.SrcPort))
	return true
}

// inetDiagRequest is the kernel's struct inet_diag_req_v2. netlink.SocketDestroy knows only IPv4.
type inetDiagRequest struct {
	Family, Protocol      uint8
	_                     [2]uint8
	_                     uint32 // states
	LocalPort, RemotePort uint16
	Local, Remote         [16]byte
	_                     uint32 // interface
	Cookie                [2]uint32
}

func abortSocket(local, remote netip.AddrPort) error {
	socket := inetDiagRequest{
		Family:     uint8(hostnet.Family(remote.Addr())),
		Protocol:   unix.IPPROTO_TCP,
		LocalPort:  local.Port(),
		RemotePort: remote.Port(),
		Cookie:     [2]uint32{nl.TCPDIAG_NOCOOKIE, nl.TCPDIAG_NOCOOKIE},
	}
	copy(socket.Local[:], local.Addr().AsSlice())
	copy(socket.Remote[:], remote.Addr().AsSlice())
	payload, err := binary.Append(nil, binary.BigEndian, socket)
	if err != nil {
		return err
	}
	request := nl.NewNetlinkRequest(nl.SOCK_DESTROY, unix.NLM_F_ACK)
	request.AddRawData(payload)
	_, err = request.Execute(unix.NETLINK_INET_DIAG, 0)
	return err
}
