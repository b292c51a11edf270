package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Workloads are what draining a node would meet. Names are "namespace/name".
type Workloads struct {
	Pods []string
	// Unmanaged are those of Pods that no controller would bring back.
	Unmanaged []string
	// BlockingBudgets allow no eviction even with all their pods healthy.
	BlockingBudgets []string
	// SpentBudgets allow none until more of their pods are healthy.
	SpentBudgets []string
}

// WorkloadsOn looks at a node without changing it.
func (c *Client) WorkloadsOn(ctx context.Context, node string) (Workloads, error) {
	var workloads Workloads
	pods, err := c.movablePods(ctx, node)
	if err != nil {
		return workloads, err
	}
	for _, pod := range pods {
		workloads.Pods = append(workloads.Pods, pod.Namespace+"/"+pod.Name)
		if metav1.GetControllerOf(&pod) == nil {
			workloads.Unmanaged = append(workloads.Unmanaged, pod.Namespace+"/"+pod.Name)
		}
	}
	budgets, err := c.api.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return workloads, err
	}
	for _, budget := range budgets.Items {
		status, name := budget.Status, budget.Namespace+"/"+budget.Name
		switch {
		case status.DisruptionsAllowed > 0 || !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return protects(&budget, &pod) }):
		case status.ExpectedPods > 0 && status.DesiredHealthy >= status.ExpectedPods:
			workloads.BlockingBudgets = append(workloads.BlockingBudgets, name)
		default:
			workloads.SpentBudgets = append(workloads.SpentBudgets, name)
		}
	}
	return workloads, nil
}

func protects(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels)) &&
		pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}
