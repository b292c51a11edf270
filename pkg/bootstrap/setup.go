// Package bootstrap turns one host into a node-to-be, and back.
package bootstrap

import (
	"bytes"
	"context"
	"io"
	"path"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/binary"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/lock"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// trees are the directories that containerd and Kubernetes fill by themselves.
var trees = []string{
	"/etc/kubernetes", "/etc/cni", "/opt/containerd", "/run/containerd", "/run/nri", "/usr/libexec/kubernetes",
	"/var/lib/cni", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/containers", "/var/log/pods",
	"/var/log/kubernetes",
}

// Setup is what a cluster puts on its hosts. Calls for one host must not overlap.
type Setup struct {
	Cluster *clusterfile.Cluster
	Kubeadm kubeadmapi.Documents
	Record  *state.Record
	// Broken and Lacking need none of the rest.
	Authority *pki.Authority
	OpenLayer func(context.Context, image.Layer) (io.ReadCloser, error)
	// Hold gives a master a sealos image, and ReadFiles reads one.
	Hold        func(context.Context, *checker.Host, sealos.Image) error
	ReadFiles   func(context.Context, sealos.Image) (sealos.Files, error)
	Wait        wait.Limit
	ScriptLimit time.Duration
}

// Broken names the layers and services of a claimed host that are missing, stopped or out of date.
func (s Setup) Broken(host *checker.Host) ([]string, error) {
	agent, err := binary.For(host.Facts.Arch)
	if err != nil {
		return nil, err
	}
	var broken []string
	for _, layer := range s.missingLayers(host) {
		broken = append(broken, layer.Name)
	}
	// The agent is judged with the masters that it has, so that a change of masters is not called damage.
	for _, service := range append(s.nodeServices(host), s.agentService(host, agent, host.Facts.Balanced())) {
		if !running(host, service) || (service.Unit == protocol.AgentUnit && host.Facts.Record.Agent != agent.Digest) {
			broken = append(broken, service.Unit)
		}
	}
	return broken, nil
}

// Claim installs the agent and starts the host's record. It precedes every other change.
func (s Setup) Claim(ctx context.Context, host *checker.Host) error { return s.claim(ctx, host, false) }

func (s Setup) claim(ctx context.Context, host *checker.Host, adopted bool) error {
	agent, err := binary.For(host.Facts.Arch)
	if err != nil {
		return err
	}
	owner := protocol.Owner{Cluster: s.Record.Name, ClusterID: s.Record.ID, Role: string(host.Role)}
	record := host.Facts.Record
	if record == nil {
		record = &protocol.Record{Stage: protocol.Claimed}
	}
	if record.Agent == agent.Digest && record.Owner == owner {
		return nil
	}
	if err := uploadAgent(ctx, host, agent); err != nil {
		return err
	}
	claim := protocol.Claim{Owner: owner, Trees: append(slices.Clone(trees), sealos.DataDir(s.Record.Name)), Directories: []string{"/etc/ssl/certs"}, Adopted: adopted}
	if s.Record.SealosImages.HasRootfs() {
		claim.Trees = append(claim.Trees, "/opt/cni") // the pod network's own pods fill it
	}
	if host.Role == clusterfile.Master && !s.Kubeadm.ExternalEtcd() {
		claim.Trees = append(claim.Trees, path.Join(s.Kubeadm.EtcdDataDir(), "member"))
	}
	if err := (remote.Agent{Conn: host.Conn}).Claim(ctx, claim); err != nil {
		return err
	}
	record.Owner, record.Agent = owner, agent.Digest
	host.Facts.Record = record
	return nil
}

func uploadAgent(ctx context.Context, host *checker.Host, agent *binary.Program) error {
	if record := host.Facts.Record; record != nil && record.Agent == agent.Digest {
		return nil
	}
	return host.Conn.Upload(ctx, protocol.AgentPath, 0o755, bytes.NewReader(agent.Content))
}

// MarkLeaving notes on a claimed host that it must not be taken for a member any more.
func MarkLeaving(ctx context.Context, host *checker.Host) error {
	agent, err := currentAgent(ctx, host)
	if err != nil {
		return err
	}
	return agent.Mark(ctx, protocol.Leaving)
}

func currentAgent(ctx context.Context, host *checker.Host) (remote.Agent, error) {
	program, err := binary.For(host.Facts.Arch)
	if err == nil {
		err = uploadAgent(ctx, host, program)
	}
	return remote.Agent{Conn: host.Conn}, err
}

// Undo removes what the host's record lists, and then the agent.
func Undo(ctx context.Context, host *checker.Host) error {
	if host.Facts.Record != nil {
		agent, err := currentAgent(ctx, host)
		if err != nil {
			return err
		}
		if err := agent.Undo(ctx); err != nil {
			return err
		}
	}
	// These can be there with no record, after a run that was killed as it began or ended.
	leftovers := []string{protocol.AgentPath, ssh.PartialName(protocol.AgentPath), protocol.StateDir, lock.WorkFile}
	return host.Conn.Run(ctx, ssh.Command{Args: append([]string{"rm", "-rf", "--one-file-system"}, leftovers...)})
}
