package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/wait"
)

// cordonAnnotation tells our cordon from an operator's, which is never lifted.
const cordonAnnotation = "slipway.io/draining"

const evictionsAtOnce = 16

// replacementWait is a courtesy to workloads with no disruption budget, so passing it is no failure.
var replacementWait = wait.Limit{Duration: time.Minute}

// Cordon keeps new pods off a node.
func (c *Client) Cordon(ctx context.Context, name string) error {
	return c.editNode(ctx, name, func(node *corev1.Node) {
		if !node.Spec.Unschedulable {
			node.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, cordonAnnotation, "true")
		}
	})
}

// Uncordon undoes Cordon.
func (c *Client) Uncordon(ctx context.Context, name string) error {
	return c.editNode(ctx, name, func(node *corev1.Node) {
		if metav1.HasAnnotation(node.ObjectMeta, cordonAnnotation) {
			node.Spec.Unschedulable = false
			delete(node.Annotations, cordonAnnotation)
		}
	})
}

// Drainer moves pods off cordoned nodes. Unlike `kubectl drain` it takes one pod of a workload
// at a time and lets its replacement become ready, so replicas stay available with no budget.
type Drainer struct {
	*Client
	// Limit is for each pod to go.
	Limit wait.Limit
	// IgnoreBudgets deletes pods instead of evicting them.
	IgnoreBudgets bool
}

// Drain returns once only DaemonSets' and static pods are left on the node.
func (d Drainer) Drain(ctx context.Context, node string) error {
	pods, err := d.movablePods(ctx, node)
	if err != nil {
		return err
	}
	workloads := map[types.UID][]corev1.Pod{}
	for _, pod := range pods {
		workloads[workloadOf(&pod)] = append(workloads[workloadOf(&pod)], pod)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(evictionsAtOnce)
	for _, replicas := range workloads {
		group.Go(func() error { return d.move(ctx, replicas) })
	}
	return group.Wait()
}

func (c *Client) movablePods(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := c.api.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		owner := metav1.GetControllerOf(&pod)
		return finished(&pod) || metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) || (owner != nil && owner.Kind == "DaemonSet")
	}), nil
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// workloadOf is the controller that replaces the pod with a like one, or else the pod itself.
func workloadOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOf(pod); owner != nil && slices.Contains([]string{"ReplicaSet", "StatefulSet", "ReplicationController"}, owner.Kind) {
		return owner.UID
	}
	return pod.UID
}

func (d Drainer) move(ctx context.Context, replicas []corev1.Pod) error {
	// A run that was interrupted may have left a replacement that is still starting.
	count := d.awaitReplicas(ctx, &replicas[0], 0)
	for i := range replicas {
		if err := d.evict(ctx, &replicas[i]); err != nil {
			return err
		}
		d.awaitReplicas(ctx, &replicas[i], count)
	}
	return context.Cause(ctx)
}

func (d Drainer) evict(ctx context.Context, pod *corev1.Pod) error {
	pods := d.api.CoreV1().Pods(pod.Namespace)
	// A StatefulSet gives the replacement the same name.
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	return d.Limit.For(ctx, fmt.Sprintf("pod %s/%s to leave", pod.Namespace, pod.Name), func(ctx context.Context) error {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err), err == nil && current.UID != pod.UID:
			return nil
		case err != nil:
			return err
		case current.DeletionTimestamp != nil:
		case d.IgnoreBudgets:
			err = pods.Delete(ctx, pod.Name, options)
		default:
			eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace}, DeleteOptions: &options}
			// Left to itself, the client would sit out the ten seconds that a refusal suggests.
			err = d.api.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
				SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error()
		}
		if cause, refused := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); refused {
			return errors.New(cause.Message)
		}
		if err != nil {
			return err
		}
		return errors.New("it is still terminating")
	})
}

// awaitReplicas waits until the pod's workload has at least count pods, none of them starting.
// It returns how many there are.
func (d Drainer) awaitReplicas(ctx context.Context, pod *corev1.Pod, count int) (found int) {
	if workloadOf(pod) == pod.UID {
		return 0
	}
	_ = replacementWait.For(ctx, "replacements", func(ctx context.Context) error {
		list, err := d.api.CoreV1().Pods(pod.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		replicas := slices.DeleteFunc(list.Items, func(other corev1.Pod) bool {
			return workloadOf(&other) != workloadOf(pod) || other.DeletionTimestamp != nil || finished(&other)
		})
		if found = len(replicas); found < count || slices.ContainsFunc(replicas, starting) {
			return errors.New("a replacement is not ready")
		}
		return nil
	})
	return found
}

// starting is a pod that is not ready, and that shows no sign of being unable to become so.
func starting(pod corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable {
			return false
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil && (waiting.Reason == "CrashLoopBackOff" || waiting.Reason == "ImagePullBackOff") {
			return false
		}
	}
	return !ready(&pod)
}

func ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}
