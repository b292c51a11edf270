package postgres

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// restartAllowance is how long an instance may be unready and still be counted on.
const restartAllowance = 3 * time.Minute

// markBroken finds the copies that do not run although their node is up.
func (db *database) markBroken() {
	for i, one := range db.instances {
		since, known := db.unreadySince(one)
		db.instances[i].broken = known && time.Since(since) > restartAllowance && one.hasData() && !one.ready() && !one.node.Dead && !isOut(one)
	}
}

// unreadySince goes by the whole database for an instance that has no pod.
func (db *database) unreadySince(one instance) (since time.Time, known bool) {
	if one.pod == nil {
		ready := meta.FindStatusCondition(db.Status.Conditions, "Ready")
		if ready == nil || ready.Status == metav1.ConditionTrue || db.led() == nil || db.hibernates() {
			return since, false
		}
		return ready.LastTransitionTime.Time, true
	}
	since = one.pod.CreationTimestamp.Time
	for _, condition := range one.pod.Status.Conditions {
		if condition.Type == corev1.PodReady && !condition.LastTransitionTime.IsZero() {
			since = condition.LastTransitionTime.Time
		}
	}
	return since, one.pod.DeletionTimestamp == nil
}

func isBroken(one instance) bool { return one.broken }

// isStuck is a broken instance that keeps its place in the database, so that the operator clones no other.
func isStuck(one instance) bool { return one.broken && !one.stranded }

func (db *database) brokenNames() string {
	var names []string
	for _, one := range db.where(isBroken) {
		names = append(names, one.name)
	}
	return strings.Join(names, ", ")
}

// leaderless reports whether the operator leaves a broken primary in place, or has only broken instances to fail over to.
func (db *database) leaderless() bool {
	fit := slices.ContainsFunc(db.instances, func(one instance) bool { return one.hasData() && !one.broken && !one.node.Dead && !isOut(one) })
	return db.primary().broken && db.Status.TargetPrimary == db.Status.CurrentPrimary || !fit && db.count(isBroken) > 0
}

// shutOut is a database that is down, and whose every copy is on a node that takes none of its pods.
func (db *database) shutOut() bool {
	copies := db.where(instance.hasData)
	return len(copies) > 0 && !slices.ContainsFunc(copies, func(one instance) bool {
		return !one.tied || !db.shuns(one.node) || one.pod != nil && one.pod.Spec.NodeName != ""
	})
}
