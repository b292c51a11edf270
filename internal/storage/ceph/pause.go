package ceph

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// pausedAnnotation is on the operator while Slipway has it stopped. One that the user stopped is never started.
const pausedAnnotation = "slipway.io/paused"

func (r *rook) isPaused() bool {
	return r.operator != nil && r.operator.Annotations[pausedAnnotation] != ""
}

// whilePaused keeps the operator from bringing back what work removes.
func (r *rook) whilePaused(ctx context.Context, work func(context.Context) error) (err error) {
	operator, err := kube.Deployments.Get(ctx, r.site.API, r.operatorNamespace(), operatorName)
	if err != nil {
		return err
	}
	if operator == nil || (*operator.Spec.Replicas == 0 && operator.Annotations[pausedAnnotation] == "") {
		return work(ctx)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commandLimit)
		defer cancel()
		err = errors.Join(err, r.resume(ctx))
	}()
	if err := r.scaleOperator(ctx, `"true"`, 0); err != nil {
		return err
	}
	if err := r.awaitStopped(ctx, operator.Namespace, operatorName, "app="+operatorName); err != nil {
		return err
	}
	return work(ctx)
}

// resume asks for one pod, as Rook's operator has no leader election.
func (r *rook) resume(ctx context.Context) error { return r.scaleOperator(ctx, "null", 1) }

func (r *rook) planResume(plan *storage.Plan) {
	if r.isPaused() {
		plan.Act(r.resume, "start Rook's operator, which an interrupted run left stopped")
	}
}

func (r *rook) scaleOperator(ctx context.Context, mark string, replicas int) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}, "spec": {"replicas": %d}}`, pausedAnnotation, mark, replicas)
	return r.site.Retry(ctx, "Rook's operator to be scaled", func(ctx context.Context) error {
		return kube.Deployments.PatchJSON(ctx, r.site.API, r.operatorNamespace(), operatorName, patch)
	})
}

// scale passes over a Deployment that does not exist.
func (r *rook) scale(ctx context.Context, name string, replicas int) error {
	deployment, err := kube.Deployments.Get(ctx, r.site.API, r.namespace, name)
	if deployment == nil {
		return err
	}
	return kube.Deployments.PatchJSON(ctx, r.site.API, r.namespace, name, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas))
}

// awaitStopped does not wait for pods on nodes that are down, as those never finish terminating.
func (r *rook) awaitStopped(ctx context.Context, namespace, name, selector string) error {
	return r.site.Wait.For(ctx, name+" to stop", func(ctx context.Context) error {
		pods, err := kube.Pods.List(ctx, r.site.API, namespace, selector)
		for _, pod := range pods {
			if node, _ := r.site.Node(pod.Spec.NodeName); node.Ready && !node.Dead && !finished(pod) {
				return fmt.Errorf("pod %s still runs", pod.Name)
			}
		}
		return err
	})
}
