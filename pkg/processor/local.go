package processor

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// withOwnAddress reads 127.0.0.1 as sealos does, for this machine, which a node must know by an address that others reach.
func withOwnAddress(file *clusterfile.Cluster) *clusterfile.Cluster {
	i := slices.IndexFunc(file.Hosts, func(host clusterfile.Host) bool { return host.IP.IsLoopback() && host.SSH.Port == 22 })
	if i < 0 {
		return file
	}
	own, err := clusterfile.OwnAddress()
	if err != nil || !ssh.IsThisMachine(own) || rolesIn(file)[own] != "" {
		return file
	}
	cluster := *file
	cluster.Hosts = slices.Clone(file.Hosts)
	cluster.Hosts[i].IP, cluster.Defaulted.Hosts = own, true
	return &cluster
}

// needsNoSSH is true of this machine. Another port may be forwarded elsewhere.
func needsNoSSH(host clusterfile.Host) bool { return host.SSH.Port == 22 && ssh.IsThisMachine(host.IP) }

// checkThisMachine asks before a file that gives no address turns this machine into a node.
func (s *situation) checkThisMachine(plan *Plan) {
	if s.desired.Defaulted.Hosts && s.record == nil {
		plan.warn("this installs Kubernetes on this machine")
		plan.NeedsConfirmation = true
	}
}
