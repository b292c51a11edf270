package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// DeploymentReady returns nil if the Deployment's current pods are all available, and else says why not.
func (c *Client) DeploymentReady(ctx context.Context, namespace, name string) error {
	deployment, err := Deployments.Get(ctx, c, namespace, name)
	if err != nil {
		return err
	}
	if deployment == nil {
		return fmt.Errorf("there is no Deployment %s/%s", namespace, name)
	}
	status, wanted := deployment.Status, *deployment.Spec.Replicas
	if status.ObservedGeneration == deployment.Generation && status.UpdatedReplicas == wanted && status.Replicas == wanted && status.AvailableReplicas >= max(wanted, 1) {
		return nil
	}
	return fmt.Errorf("the Deployment %s/%s has %d of %d pods available%s", namespace, name, min(status.AvailableReplicas, status.UpdatedReplicas), wanted, c.PodTrouble(ctx, namespace, ""))
}

// PodTrouble is "; " and the first reason that one of the selected pods gives for not running, or empty.
func (c *Client) PodTrouble(ctx context.Context, namespace, selector string) string {
	pods, _ := Pods.List(ctx, c, namespace, selector)
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if condition.Reason == corev1.PodReasonUnschedulable {
				return fmt.Sprintf("; pod %s cannot be scheduled: %s", pod.Name, condition.Message)
			}
		}
		for _, container := range append(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses...) {
			if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
				return fmt.Sprintf("; pod %s: %s: %s", pod.Name, waiting.Reason, waiting.Message)
			}
		}
	}
	return ""
}
