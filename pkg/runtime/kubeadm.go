package runtime

import (
	"context"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/lock"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// The configuration that kubeadm was last given stays on the host, for whoever looks into a failure.
const (
	initConfigPath = protocol.StateDir + "/kubeadm/init.yaml"
	etcdConfigPath = protocol.StateDir + "/kubeadm/etcd.yaml"
	joinConfigPath = protocol.StateDir + "/kubeadm/join.yaml"
	discoveryPath  = protocol.StateDir + "/kubeadm/discovery.conf"
)

// Kubeadm is the Runtime of upstream Kubernetes.
type Kubeadm struct {
	Cluster *clusterfile.Cluster
	// Documents are Cluster's, decoded.
	Documents kubeadmapi.Documents
	Record    *state.Record
	Access    checker.Access
	// Kernels are the facts of the hosts from which cluster-wide defaults are chosen.
	Kernels []*checker.Facts
	Wait    wait.Limit
}

func change(ctx context.Context, host *checker.Host, args ...string) error {
	return host.Conn.Run(ctx, ssh.Command{Args: lock.Working(args...)})
}

// skips reports whether skipPhases names a phase such as "addon/coredns", or its parent.
func (k *Kubeadm) skips(phase string) bool {
	parent, _, _ := strings.Cut(phase, "/")
	return slices.Contains(k.Documents.Init.SkipPhases, phase) || slices.Contains(k.Documents.Init.SkipPhases, parent)
}

// phases runs parts of `kubeadm init`. Unlike the whole, each of them can be repeated.
func (k *Kubeadm) phases(ctx context.Context, host *checker.Host, config string, phases ...string) error {
	for _, phase := range phases {
		if k.skips(phase) {
			continue
		}
		args := slices.Concat([]string{"kubeadm", "init", "phase"}, strings.Split(phase, "/"), []string{"--config", config})
		if err := change(ctx, host, args...); err != nil {
			return err
		}
	}
	return nil
}

func (k *Kubeadm) runsProxy() bool {
	return !k.Documents.Cluster.Proxy.Disabled && !k.skips("addon/kube-proxy")
}

func (k *Kubeadm) runsDNS() bool {
	return !k.Documents.Cluster.DNS.Disabled && !k.skips("addon/coredns")
}

// Configure uploads the settings that later joins read, and installs the add-ons.
func (k *Kubeadm) Configure(ctx context.Context, via *checker.Host) error {
	api, err := k.Access.API(via)
	if err != nil {
		return err
	}
	if err := api.LetAgentsReadNodes(ctx); err != nil {
		return err
	}
	phases := []string{"upload-config/kubeadm", "upload-config/kubelet", "bootstrap-token"}
	if k.runsProxy() {
		phases = append(phases, "addon/kube-proxy")
	}
	if k.runsDNS() {
		phases = append(phases, "addon/coredns")
	}
	return k.phases(ctx, via, initConfigPath, phases...)
}
