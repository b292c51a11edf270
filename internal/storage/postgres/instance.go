package postgres

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/storage"
)

// instance is one server with its copy of the data. The operator gives a deleted instance's name to the next clone.
type instance struct {
	name string
	// pod is nil while the instance is cloned, and for a moment when it restarts.
	pod    *corev1.Pod
	claims []corev1.PersistentVolumeClaim

	// node is where it runs, or else where its volumes tie it. It has no name if there is no such node.
	node storage.Node
	// tied means that its volumes cannot follow it to any other node, and stranded that they go with a leaving one.
	tied, stranded bool
	// gone means that they went with one.
	gone bool
	// broken is set by markBroken.
	broken bool
}

func (i instance) ready() bool {
	return i.pod != nil && i.pod.DeletionTimestamp == nil && !i.node.Dead && !i.discarded() &&
		slices.ContainsFunc(i.pod.Status.Conditions, func(condition corev1.PodCondition) bool {
			return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
		})
}

// discarded is an instance whose deletion has begun.
func (i instance) discarded() bool {
	return slices.ContainsFunc(i.claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.DeletionTimestamp != nil })
}

// hasData is false until its first copy is complete.
func (i instance) hasData() bool {
	return len(i.claims) > 0 && !i.gone && !i.discarded() &&
		!slices.ContainsFunc(i.claims, func(claim corev1.PersistentVolumeClaim) bool {
			return claim.Annotations[claimStatusAnnotation] != "ready"
		})
}

// stays is an instance that the leaving nodes do not disturb.
func (i instance) stays() bool { return !i.node.Leaving && !i.stranded }

// asMade is the pod's spec as the operator wrote it, before any admission changed it.
func (i instance) asMade() (spec corev1.PodSpec) {
	if i.pod != nil {
		_ = json.Unmarshal([]byte(i.pod.Annotations[podSpecAnnotation]), &spec) // absent means empty
	}
	return spec
}

// repels reports whether its pod keeps other instances off its node, whatever their own rule is.
func (i instance) repels() bool {
	rules := i.asMade().Affinity
	if rules == nil || rules.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(rules.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		return term.LabelSelector != nil &&
			slices.ContainsFunc(term.LabelSelector.MatchExpressions, func(match metav1.LabelSelectorRequirement) bool { return match.Key == podRoleLabel })
	})
}

// runs reports whether its pod and its claim have followed the last change of the spec.
func (i instance) runs(c *cluster) bool {
	containers := i.asMade().Containers
	if len(containers) == 0 {
		return false
	}
	for _, claim := range i.claims {
		if claim.Labels[claimRoleLabel] == dataRole && ptr.Deref(c.Spec.Storage.Resizes, true) && claim.Spec.Resources.Requests.Storage().Cmp(c.size()) < 0 {
			return false
		}
	}
	server := containers[0]
	return (c.Spec.ImageName == "" || server.Image == c.Spec.ImageName) && i.repels() == c.strict() && sameResources(server.Resources, c.Spec.Resources)
}

// place takes one of its volumes into account. That is nil if it has been deleted.
func (i *instance) place(site *storage.Site, c *cluster, volume *corev1.PersistentVolume) {
	if volume == nil || len(site.Reaching(volume)) == 0 {
		i.gone = true
		return
	}
	reaching := site.Reaching(volume)
	stranded := site.Stranded(volume) && !slices.ContainsFunc(reaching, func(node storage.Node) bool { return node.Returns && !node.Dead && !c.shuns(node) })
	if tied := volume.Spec.NodeAffinity != nil && len(reaching) == 1; tied || stranded && !i.node.Leaving {
		i.node = reaching[0]
		i.tied = i.tied || tied
	}
	i.stranded = i.stranded || stranded
}
