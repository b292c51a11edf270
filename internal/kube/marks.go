package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// managedAnnotation remembers which marks are the Clusterfile's, so that one dropped from
// the file is taken off the node while everybody else's stay.
const managedAnnotation = "slipway.io/managed"

// Marks are a node's labels and taints.
type Marks struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []corev1.Taint    `json:"taints,omitempty"`
}

// MarksOf returns the marks that the Clusterfile gives a host.
func MarksOf(host clusterfile.Host) Marks {
	marks := Marks{Labels: host.Labels}
	for _, taint := range host.Taints {
		marks.Taints = append(marks.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
	}
	return marks
}

func managedMarks(node *corev1.Node) Marks {
	var marks Marks
	_ = json.Unmarshal([]byte(node.Annotations[managedAnnotation]), &marks) // absent means none
	return marks
}

// Equal ignores the order of taints.
func (m Marks) Equal(other Marks) bool {
	lacking := func(taint corev1.Taint) bool {
		return !slices.ContainsFunc(other.Taints, func(o corev1.Taint) bool { return o.MatchTaint(&taint) && o.Value == taint.Value })
	}
	return maps.Equal(m.Labels, other.Labels) && len(m.Taints) == len(other.Taints) && !slices.ContainsFunc(m.Taints, lacking)
}

// With adds marks, in place of those with the same keys.
func (m Marks) With(more Marks) Marks { return m.replace(Marks{}, more) }

// replace takes off the old marks and puts on the wanted ones.
func (m Marks) replace(old, wanted Marks) Marks {
	result := Marks{Labels: map[string]string{}, Taints: slices.Clone(m.Taints)}
	for key, value := range m.Labels {
		if _, ours := old.Labels[key]; !ours {
			result.Labels[key] = value
		}
	}
	maps.Copy(result.Labels, wanted.Labels)
	for _, taint := range slices.Concat(old.Taints, wanted.Taints) {
		result.Taints = slices.DeleteFunc(result.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
	}
	result.Taints = append(result.Taints, wanted.Taints...)
	return result
}

// HasMarks reports whether SetMarks would leave the node as it is.
func (n Node) HasMarks(wanted Marks) bool {
	return n.Settled && n.Managed.Equal(wanted) && n.Marks.Equal(n.MarksWith(wanted))
}

// MarksWith are the node's marks as SetMarks would leave them.
func (n Node) MarksWith(wanted Marks) Marks { return n.Marks.replace(n.Managed, wanted) }

// SetMarks makes wanted the node's managed marks.
func (c *Client) SetMarks(ctx context.Context, name string, wanted Marks) error {
	annotation, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	return c.editNode(ctx, name, func(node *corev1.Node) {
		marks := Marks{Labels: node.Labels, Taints: node.Spec.Taints}.replace(managedMarks(node), wanted)
		node.Labels, node.Spec.Taints = marks.Labels, marks.Taints
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, managedAnnotation, string(annotation))
	})
}

// Repels reports whether taints keep ordinary pods away, apart from those that Kubernetes sets and lifts by itself.
func Repels(taints []corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	})
}

// RepelsPods reports whether the node has kubeadm's taint of a master, and not from the Clusterfile.
func (n Node) RepelsPods() bool {
	return slices.ContainsFunc(n.Marks.Taints, IsMasterTaint) && !slices.ContainsFunc(n.Managed.Taints, IsMasterTaint)
}

// IsMasterTaint goes by the key.
func IsMasterTaint(taint corev1.Taint) bool { return taint.Key == ControlPlaneKey }

// AdmitPods takes that taint off.
func (c *Client) AdmitPods(ctx context.Context, name string) error {
	return c.editNode(ctx, name, func(node *corev1.Node) { node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, IsMasterTaint) })
}

// Annotate sets one annotation on a node.
func (c *Client) Annotate(ctx context.Context, name, key, value string) error {
	return c.editNode(ctx, name, func(node *corev1.Node) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value) })
}

func (c *Client) editNode(ctx context.Context, name string, edit func(*corev1.Node)) error {
	// A node that has just registered is edited by several controllers at once.
	backoff := retry.DefaultRetry
	backoff.Steps = 20
	return retry.RetryOnConflict(backoff, func() error {
		node, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(node)
		_, err = c.api.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
}
