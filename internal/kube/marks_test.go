package kube

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

type labelSet = map[string]string

func taint(key, value string) corev1.Taint {
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
}

func tainted(taints ...corev1.Taint) Marks { return Marks{Taints: taints} }

// nodeWith has these marks, of which the managed ones came from the Clusterfile.
func nodeWith(marks, managed Marks) Node {
	annotation, _ := json.Marshal(managed)
	return summarise(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: marks.Labels, Annotations: map[string]string{managedAnnotation: string(annotation)}},
		Spec:       corev1.NodeSpec{Taints: marks.Taints},
	})
}

func TestMarksAreEqualInAnyOrderButNotWithOtherValuesOrEffects(t *testing.T) {
	marks := MarksOf(clusterfile.Host{Taints: []clusterfile.Taint{{Key: "a", Value: "1", Effect: "NoSchedule"}, {Key: "b", Effect: "NoSchedule"}}})
	if !marks.Equal(Marks{Labels: labelSet{}, Taints: []corev1.Taint{taint("b", ""), taint("a", "1")}}) {
		t.Error("the order counts")
	}
	for _, other := range []Marks{
		tainted(taint("a", "1")),
		tainted(taint("a", "2"), taint("b", "")),
		tainted(taint("a", "1"), corev1.Taint{Key: "b", Effect: corev1.TaintEffectNoExecute}),
		marks.With(Marks{Labels: labelSet{"a": ""}}),
	} {
		if marks.Equal(other) || other.Equal(marks) {
			t.Errorf("%v equals %v", other, marks)
		}
	}
}

func TestReplacingMarksKeepsEverybodyElses(t *testing.T) {
	current := func() Marks {
		return Marks{Labels: labelSet{"dropped": "1", "changed": "1", "theirs": "1"}, Taints: []corev1.Taint{taint("dropped", ""), taint("changed", "1"), taint("theirs", "")}}
	}
	old := Marks{Labels: labelSet{"dropped": "1", "changed": "1"}, Taints: []corev1.Taint{taint("dropped", ""), taint("changed", "1")}}
	wanted := Marks{Labels: labelSet{"changed": "2", "new": ""}, Taints: []corev1.Taint{taint("changed", "2")}}
	want := Marks{Labels: labelSet{"changed": "2", "new": "", "theirs": "1"}, Taints: []corev1.Taint{taint("theirs", ""), taint("changed", "2")}}
	marks := current()
	got := marks.replace(old, wanted)
	if !got.Equal(want) || !marks.Equal(current()) {
		t.Errorf("got %v, and the original is now %v", got, marks)
	}
	if !nodeWith(got, wanted).HasMarks(wanted) {
		t.Error("the result would be set again")
	}
}

func TestANodeHasItsMarksOnlyIfSettingThemWouldChangeNothing(t *testing.T) {
	wanted := Marks{Labels: labelSet{"disk": "ssd"}, Taints: []corev1.Taint{taint("gpu", "")}}
	more := wanted.With(Marks{Labels: labelSet{"zone": "a"}})
	for name, want := range map[string]struct {
		node Node
		has  bool
	}{
		"beside somebody else's":      {nodeWith(more, wanted), true},
		"with one that the file lost": {nodeWith(more, more), false},
		"a label was changed by hand": {nodeWith(wanted.With(Marks{Labels: labelSet{"disk": "hdd"}}), wanted), false},
		"a taint was removed by hand": {nodeWith(Marks{Labels: wanted.Labels}, wanted), false},
		"they are not yet the file's": {nodeWith(wanted, Marks{}), false},
	} {
		if want.node.HasMarks(wanted) != want.has {
			t.Errorf("%s: want %t", name, want.has)
		}
	}
	if summarise(&corev1.Node{}).HasMarks(Marks{}) || !nodeWith(Marks{}, Marks{}).HasMarks(Marks{}) {
		t.Error("a join counts as finished only once marks have been set, even if there are none")
	}
}

func TestOnlyKubeadmsOwnTaintIsTakenToRepelPods(t *testing.T) {
	master := tainted(taint(ControlPlaneKey, ""))
	if !nodeWith(master, Marks{}).RepelsPods() {
		t.Error("kubeadm's taint is overlooked")
	}
	if nodeWith(master, master).RepelsPods() || nodeWith(tainted(taint("gpu", "")), Marks{}).RepelsPods() {
		t.Error("the user's taint is taken for kubeadm's")
	}
}
