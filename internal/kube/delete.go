package kube

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// DeleteExactly is Delete for an object that was read, and spares a newer one of the same name.
// AtOnce does not wait for a pod's kubelet, and is only for a node that is dead.
func (k Kind[T]) DeleteExactly(ctx context.Context, c *Client, object metav1.Object, atOnce bool) error {
	options := metav1.NewPreconditionDeleteOptions(string(object.GetUID()))
	options.PropagationPolicy = ptr.To(metav1.DeletePropagationBackground)
	if atOnce {
		options.GracePeriodSeconds = ptr.To[int64](0)
	}
	body, err := json.Marshal(options)
	if err == nil {
		err = k.request(c, "DELETE", object.GetNamespace()).Name(object.GetName()).SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
	}
	if apierrors.IsConflict(err) {
		return nil
	}
	return k.failed("deleting", object.GetNamespace(), object.GetName(), ignoreAbsent(err))
}
