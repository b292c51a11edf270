package bootstrap

import (
	"context"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/lock"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

const lvscareManifest = "/etc/kubernetes/manifests/kube-sealos-lvscare.yaml"

// forgetSealos removes what sealos itself, not a hook, would at a reset.
const forgetSealos = `kept=$(awk '!(NF == 2 && ($2 == "apiserver.cluster.local" || $2 == "lvscare.node.ip" || $2 == ENVIRON["REGISTRY"]))' /etc/hosts) || exit
printf '%s\n' "$kept" >/etc/hosts
! grep -qs apiserver.cluster.local /root/.kube/config || rm /root/.kube/config`

// Adopt makes a node that sealos built one of this cluster's. It restarts nothing that runs there.
func (s Setup) Adopt(ctx context.Context, host *checker.Host, masters []netip.Addr, progress Progress) error {
	if err := s.claim(ctx, host, true); err != nil {
		return err
	}
	agent := remote.Agent{Conn: host.Conn}
	for _, request := range s.doneBySealos(host) {
		request.Script = protocol.Script{}
		if err := once(host, request.Key, func(remote.Agent) error { return agent.Once(ctx, request) }); err != nil {
			return err
		}
	}
	if err := s.writeRootfsFiles(ctx, host); err != nil {
		return err
	}
	if err := s.Bootstrap(ctx, host, masters, progress); err != nil {
		return err
	}
	// The agent keeps the VIP by now, so there is no moment without one.
	if err := host.Conn.Run(ctx, ssh.Command{Args: lock.Working("rm", "-f", lvscareManifest)}); err != nil {
		return err
	}
	host.Facts.Record.Stage = protocol.Joined
	return agent.Mark(ctx, protocol.Joined)
}

func (s Setup) doneBySealos(host *checker.Host) []protocol.Once {
	forget := protocol.Script{Name: "removing sealos's names", Dir: "/", Shell: forgetSealos, Limit: s.ScriptLimit}
	if s.Record.Registry != nil {
		forget.Env = []string{"REGISTRY=" + s.Record.Registry.Name}
	}
	requests := []protocol.Once{{Key: "sealos", Undo: &forget}}
	for _, pinned := range s.HostImages(host) {
		requests = append(requests, protocol.Once{Key: commandsKey(pinned)})
	}
	if host.Facts.SealosRegistry {
		requests = append(requests, s.hookRequest(host, sealos.InitRegistry))
	}
	for _, hook := range []sealos.Hook{sealos.InitCRI, sealos.Init, sealos.Auth} {
		requests = append(requests, s.hookRequest(host, hook))
	}
	return requests
}
