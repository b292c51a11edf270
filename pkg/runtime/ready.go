package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// AwaitReady does not ask for Ready where the pod network is left to the user.
func (k *Kubeadm) AwaitReady(ctx context.Context, host, via *checker.Host) error {
	api, err := k.Access.API(via)
	if err != nil {
		return err
	}
	name := host.Facts.NodeName()
	return k.await(ctx, host, "the node to be ready", func(ctx context.Context) error {
		node, err := api.Node(ctx, name)
		if err != nil {
			return err
		}
		if !node.Ready && k.Cluster.Network == clusterfile.NetworkDefault {
			return errors.New(node.Trouble)
		}
		if !k.runsProxy() {
			return nil
		}
		return anyReady(ctx, api, kube.ProxyPods, name)
	})
}

// AwaitDNS waits for one CoreDNS pod, which shows that pods start and reach the API through its Service.
func (k *Kubeadm) AwaitDNS(ctx context.Context, via *checker.Host) error {
	if !k.runsDNS() || !k.runsProxy() || k.Cluster.Network != clusterfile.NetworkDefault {
		return nil
	}
	api, err := k.Access.API(via)
	if err != nil {
		return err
	}
	nodes, err := api.Nodes(ctx)
	if err != nil || !slices.ContainsFunc(nodes, admitsDNS) {
		return err
	}
	return k.await(ctx, via, "CoreDNS", func(ctx context.Context) error { return anyReady(ctx, api, kube.DNSPods, "") })
}

// admitsDNS overlooks a master's taint, which CoreDNS tolerates.
func admitsDNS(node kube.Node) bool {
	return !kube.Repels(slices.DeleteFunc(slices.Clone(node.Marks.Taints), kube.IsMasterTaint))
}

// anyReady looks at one node's pods, or with no name at all of them.
func anyReady(ctx context.Context, api *kube.Client, selector, node string) error {
	pods, err := api.SystemPods(ctx, selector, node)
	if err != nil {
		return err
	}
	if len(pods) == 0 {
		return fmt.Errorf("there is no pod with %s yet", selector)
	}
	if !slices.ContainsFunc(pods, func(pod kube.SystemPod) bool { return pod.Ready }) {
		return fmt.Errorf("pod %s is not ready: %s", pods[0].Name, pods[0].Trouble)
	}
	return nil
}
