package kube

import (
	"context"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ControlPlaneKey is the label, and the taint, of a master.
const ControlPlaneKey = "node-role.kubernetes.io/control-plane"

// Node is what planning needs of a Node and its Lease.
type Node struct {
	Name    string
	IP      netip.Addr
	Master  bool
	Ready   bool
	Version string
	Kernel  string
	// Trouble is the kubelet's reason for not being ready.
	Trouble string
	// Heartbeat is when the kubelet last renewed its Lease, by its own clock.
	Heartbeat time.Time
	Marks     Marks
	// Managed are the marks that came from the Clusterfile.
	Managed Marks
	// Settled means that SetMarks, the last part of a join, has been called.
	Settled bool
	// Draining means that it was Slipway that cordoned the node.
	Cordoned, Draining bool
}

// Nodes lists the nodes.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	list, err := c.api.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	leases, err := c.api.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	heartbeats := make(map[string]time.Time, len(leases.Items))
	for _, lease := range leases.Items {
		if lease.Spec.RenewTime != nil {
			heartbeats[lease.Name] = lease.Spec.RenewTime.Time
		}
	}
	nodes := make([]Node, len(list.Items))
	for i := range list.Items {
		nodes[i] = summarise(&list.Items[i])
		nodes[i].Heartbeat = heartbeats[nodes[i].Name]
	}
	return nodes, nil
}

// Node reads one node, without its heartbeat.
func (c *Client) Node(ctx context.Context, name string) (Node, error) {
	node, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Node{}, err
	}
	return summarise(node), nil
}

func summarise(node *corev1.Node) Node {
	summary := Node{
		Name:     node.Name,
		Version:  node.Status.NodeInfo.KubeletVersion,
		Kernel:   node.Status.NodeInfo.KernelVersion,
		Cordoned: node.Spec.Unschedulable,
		Trouble:  "the kubelet has not reported yet",
		Marks:    Marks{Labels: node.Labels, Taints: node.Spec.Taints},
		Managed:  managedMarks(node),
	}
	_, summary.Master = node.Labels[ControlPlaneKey]
	_, summary.Settled = node.Annotations[managedAnnotation]
	_, summary.Draining = node.Annotations[cordonAnnotation]
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP && !summary.IP.IsValid() {
			summary.IP, _ = netip.ParseAddr(address.Address)
		}
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			summary.Ready, summary.Trouble = condition.Status == corev1.ConditionTrue, condition.Message
		}
	}
	if summary.Ready {
		summary.Trouble = ""
	}
	return summary
}

// DeleteNodes deletes every Node that has this address.
func (c *Client) DeleteNodes(ctx context.Context, ip netip.Addr) error {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if node.IP != ip {
			continue
		}
		if err := c.api.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// APIEndpoints are the masters to which the kubernetes Service leads.
func (c *Client) APIEndpoints(ctx context.Context) ([]string, error) {
	slice, err := c.api.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, endpoint := range slice.Endpoints {
		addresses = append(addresses, endpoint.Addresses...)
	}
	return addresses, nil
}
