package storage

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// ClaimOf is the volume's claim as "namespace/name", or empty.
func ClaimOf(volume *corev1.PersistentVolume) string {
	if claim := volume.Spec.ClaimRef; claim != nil {
		return claim.Namespace + "/" + claim.Name
	}
	return ""
}

// Describe names a volume as users look for it.
func Describe(volume *corev1.PersistentVolume) string {
	if claim := ClaimOf(volume); claim != "" {
		return fmt.Sprintf("%s (claim %s)", volume.Name, claim)
	}
	return volume.Name
}

// Reaching returns the nodes on which a volume can be mounted: all of them, unless it has a node affinity.
func (s *Site) Reaching(volume *corev1.PersistentVolume) []Node {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return slices.Clone(s.Nodes)
	}
	selector := nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required)
	return s.Where(func(node Node) bool {
		matches, _ := selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}})
		return matches
	})
}

// Stranded reports whether the only nodes that can mount a volume are leaving.
func (s *Site) Stranded(volume *corev1.PersistentVolume) bool {
	reaching := s.Reaching(volume)
	return len(reaching) > 0 && !slices.ContainsFunc(reaching, func(node Node) bool { return !node.Leaving })
}
