package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Selectors of the pods that kubeadm installs.
const (
	ProxyPods = "k8s-app=kube-proxy"
	DNSPods   = "k8s-app=kube-dns"
)

// SystemPod is a pod in kube-system.
type SystemPod struct {
	Name  string
	Ready bool
	// Trouble says why it is not ready, as far as its status tells.
	Trouble string
}

// SystemPods lists the pods in kube-system that match a label selector, on one node if that is named.
func (c *Client) SystemPods(ctx context.Context, selector, node string) ([]SystemPod, error) {
	options := metav1.ListOptions{LabelSelector: selector}
	if node != "" {
		options.FieldSelector = "spec.nodeName=" + node
	}
	list, err := c.api.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, options)
	if err != nil {
		return nil, err
	}
	pods := make([]SystemPod, len(list.Items))
	for i, pod := range list.Items {
		pods[i] = SystemPod{Name: pod.Name, Ready: ready(&pod), Trouble: string(pod.Status.Phase)}
		for _, condition := range pod.Status.Conditions {
			if condition.Reason == corev1.PodReasonUnschedulable {
				pods[i].Trouble = condition.Message
			}
		}
		for _, container := range pod.Status.ContainerStatuses {
			if waiting := container.State.Waiting; waiting != nil {
				pods[i].Trouble = fmt.Sprintf("%s %s", waiting.Reason, waiting.Message)
			}
		}
	}
	return pods, nil
}
