package checker

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Finding is something that stops a run.
type Finding struct {
	// Host is the zero address for a finding about the whole cluster.
	Host    netip.Addr
	Check   string
	Problem string
	Remedy  string
}

// Preflight checks the hosts that are about to join, also against the members and nodes that stay.
func Preflight(cluster *clusterfile.Cluster, joining, members []*Host, nodes []kube.Node) []Finding {
	kubeadm, _ := kubeadmapi.Read(nil, cluster.Kubeadm.Cluster, nil) // loading the Clusterfile has checked it
	var findings []Finding
	var reached []*Host
	for _, host := range joining {
		if host.Facts == nil {
			findings = append(findings, ConnectionFinding(host))
			continue
		}
		reached = append(reached, host)
		report := hostReport{cluster: cluster, kubeadm: kubeadm, host: host}
		report.check()
		findings = append(findings, report.findings...)
	}
	members = slices.DeleteFunc(slices.Clone(members), func(host *Host) bool { return host.Facts == nil })
	findings = append(findings, duplicates(reached, members, nodes)...)
	findings = append(findings, clockSkew(reached, members)...)
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Host.Compare(b.Host) })
	return findings
}

// ConnectionFinding explains a host's Err.
func ConnectionFinding(host *Host) Finding {
	finding := Finding{Host: host.IP, Check: "login", Problem: host.Err.Error()}
	switch {
	case errors.Is(host.Err, ssh.ErrUnreachable):
		finding.Remedy = "check that the host is on and that the address is right"
	case errors.Is(host.Err, ssh.ErrNoSSH):
		finding.Remedy = fmt.Sprintf("start sshd, or correct the port (%d)", host.SSH.Port)
	case errors.Is(host.Err, ssh.ErrHostKey):
		finding.Check = "host-key"
		finding.Remedy = "if the host was reinstalled, run again with --accept-host-key " + host.IP.String()
	case errors.Is(host.Err, ssh.ErrLogin):
		finding.Remedy = "correct ssh.user, ssh.passwd or ssh.pk for this host"
	case errors.Is(host.Err, ssh.ErrNotRoot):
		finding.Check = "root"
		finding.Remedy = fmt.Sprintf("let %s use sudo (ssh.passwd answers its prompt), or log in as root", host.SSH.User)
	default:
		finding.Check = "facts"
		finding.Remedy = "mend what the message names, and run again"
	}
	return finding
}

// SealosFinding is for a host that sealos has made a node.
func SealosFinding(host *Host) Finding {
	return Finding{
		Host: host.IP, Check: "sealos", Problem: fmt.Sprintf("is a node of the cluster %s, which sealos built", strings.Join(host.SealosClusters(), " or ")),
		Remedy: "take that cluster over with `slipway apply --adopt` and its Clusterfile",
	}
}
