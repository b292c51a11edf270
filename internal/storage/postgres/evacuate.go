package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

func (p provider) Evacuate(ctx context.Context, site *storage.Site) (plan storage.Plan, err error) {
	all, err := clusters.List(ctx, site.API, "", "")
	if len(all) == 0 {
		return plan, err
	}
	volumes, err := kube.Volumes.List(ctx, site.API, "", "")
	if err != nil {
		return plan, err
	}
	installed, err := p.operator.Find(ctx, site)
	if err != nil {
		return plan, err
	}
	var rescue []storage.Action
	if installed != nil {
		if rescue, err = rescueOperator(ctx, site, installed); err != nil {
			return plan, err
		}
	}
	for _, live := range all {
		db, err := observe(ctx, site, &live)
		if err != nil {
			return plan, err
		}
		// An instance may only be waiting for the operator.
		if len(rescue) == 0 {
			db.markBroken()
		}
		plan.Claims = slices.Concat(plan.Claims, claimsOf(db.where(isStranded)), db.formerClaims(volumes))
		plan.Add(db.evacuation(installed != nil))
	}
	if len(plan.Actions) > 0 {
		plan.Actions = append(rescue, plan.Actions...)
	}
	return plan, nil
}

// formerClaims are those of the instances that were discarded, whose volumes may linger.
func (db *database) formerClaims(volumes []corev1.PersistentVolume) (claims []string) {
	own := regexp.MustCompile("^" + regexp.QuoteMeta(db.Namespace+"/"+db.Name) + `-\d+(-wal|-tbs-.+)?$`)
	// A clone takes over the claim's name, which must not hide a volume of its own from the later guards.
	exposed := claimsOf(db.where(func(one instance) bool { return !one.tied || !one.stays() }))
	spare := db.neverStarted() || db.count(func(one instance) bool { return one.hasData() && !one.stranded }) > 0
	for _, volume := range volumes {
		claim := storage.ClaimOf(&volume)
		if volume.Status.Phase == corev1.VolumeReleased && own.MatchString(claim) && !volume.CreationTimestamp.Before(&db.CreationTimestamp) &&
			!slices.Contains(exposed, claim) && spare {
			claims = append(claims, claim)
		}
	}
	return claims
}

// rescueOperator saves the five minutes for which Kubernetes leaves a pod on a dead node.
func rescueOperator(ctx context.Context, site *storage.Site, installed *storage.Installation) (actions []storage.Action, err error) {
	pods, err := kube.Pods.List(ctx, site.API, installed.Namespace, metav1.FormatLabelSelector(installed.Spec.Selector))
	for _, pod := range pods {
		if node, _ := site.Node(pod.Spec.NodeName); node.Dead {
			actions = append(actions, storage.Action{
				Detail: "start the CloudNativePG operator on another node", Host: node.IP,
				Do: func(ctx context.Context) error { return kube.Pods.DeleteExactly(ctx, site.API, &pod, true) },
			})
		}
	}
	return actions, err
}

func isStranded(one instance) bool { return one.stranded }

// evacuation is one database's part of the plan.
func (db *database) evacuation(operated bool) (plan storage.Plan) {
	if operated && db.needsFreshStart() {
		plan.Act(db.startAfresh, "clear the empty volumes of %s, which never started, so that it can start on another node", db)
		return plan
	}
	if db.neverStarted() || db.count(instance.stays) == len(db.instances) {
		return plan
	}
	primary, budget := db.primary(), db.Namespace+"/"+db.Name
	problem, remedy := db.peril(operated)
	if problem != "" {
		stranded := db.where(isStranded)
		plan.Losses = append(plan.Losses, storage.Loss{
			Host: stranded[0].node.IP, Remedy: remedy,
			Problem: fmt.Sprintf("%s %s (claims %s)", db, problem, strings.Join(claimsOf(stranded), ", ")),
		})
	}
	switch {
	case problem != "" && db.count(isSurvivor) == 0:
		plan.Budgets, plan.Actions = []string{budget, budget + "-primary"}, db.abandon()
		return plan
	case !operated || db.hibernates():
		return plan
	case db.leaderless():
		plan.Warn("%s has no working primary, so its instances on the leaving nodes are only stopped", db)
		plan.Budgets, plan.Actions = []string{budget, budget + "-primary"}, db.abandon()
		return plan
	}
	plan.Budgets = []string{budget}
	if db.needsRelaxing() {
		plan.Act(db.relaxToEvacuate, "let the instances of %s share a node", db)
	}
	// What a Loss has accepted, or a dead node's replacement will take, is not waited for.
	cloned := func(one instance) bool { return problem == "" && !one.node.Dead && db.hasRoom() }
	for _, standby := range db.where(isStranded) {
		if standby.name != primary.name {
			plan.Actions = append(plan.Actions, db.reclone(standby, cloned(standby)))
		}
	}
	switch {
	case primary.stays():
		plan.Budgets = append(plan.Budgets, budget+"-primary")
	case db.hasSuccessor():
		plan.Budgets, plan.Actions = append(plan.Budgets, budget+"-primary"), append(plan.Actions, db.replacePrimary())
	default:
		plan.Warn("%s has no standby on a node that stays, so draining its primary stops it: raise its instances first", db)
	}
	if primary.stranded {
		plan.Actions = append(plan.Actions, db.reclone(primary, cloned(primary)))
	}
	return plan
}

// isSurvivor is a copy that remains, and that can be started.
func isSurvivor(one instance) bool {
	return one.hasData() && !one.stranded && !isOut(one) && !one.broken
}

// isOut is an instance that keeps its place in the database while its node is down.
func isOut(one instance) bool { return one.tied && !one.stranded && !one.gone && !one.node.Ready }

// peril says why the stranded volumes cannot all be replaced, if that is so.
func (db *database) peril(operated bool) (problem, remedy string) {
	readable := db.count(func(one instance) bool { return one.stranded && one.hasData() && !one.node.Dead })
	broken := db.brokenNames()
	switch alone := db.count(isSurvivor) == 0; {
	case db.count(isStranded) == 0:
		return "", ""
	case operated && db.leaderless():
		return "has no working primary, so its copies there cannot be replaced", "mend " + broken + " first"
	case alone && readable == 0 && broken == "":
		return "has no copy on a node that is up", "bring one of its nodes back"
	case !operated:
		return "cannot be moved, as no CloudNativePG operator is installed", "install the operator first"
	case db.hibernates():
		return "cannot be moved while it hibernates", "wake it first"
	case alone && db.Spec.Instances == 1:
		return "has its only instance there", "raise its instances to 2 and apply that first"
	case readable > 0 && db.count(isOut) > 0:
		return "cannot clone an instance while another one is on a node that is down", "bring that node back, or remove it first"
	case readable > 0 && db.count(isStuck) > 0:
		return "cannot clone an instance while " + broken + " stays unready", "mend that first"
	case readable > 0 && len(db.takers()) == 0:
		return "has no node left that can take an instance", "add or uncordon a node first"
	}
	return "", ""
}

// hasSuccessor reports whether a standby runs, or will run, on a node that stays.
func (db *database) hasSuccessor() bool {
	movable := len(db.takers()) > 0
	return movable && (db.primary().stranded || db.Spec.Instances > len(db.instances)) || db.count(func(one instance) bool {
		return one.name != db.Status.CurrentPrimary && !isStuck(one) && (one.stays() && !isOut(one) || movable && (one.stranded || !one.tied))
	}) > 0
}

// hasRoom reports whether the operator can make a clone now. It makes none while another instance is down.
func (db *database) hasRoom() bool {
	down := db.count(func(one instance) bool { return isOut(one) || isStuck(one) || one.node.Dead && !one.stranded })
	return down == 0 && len(db.takers()) > 0
}

// abandon lets the drain past the budgets of a database that is lost or broken. Its volumes stay as they are.
func (db *database) abandon() (actions []storage.Action) {
	for _, one := range db.instances {
		if !one.stays() && one.pod != nil && one.pod.Spec.NodeName != "" && one.pod.DeletionTimestamp == nil && !one.node.Dead {
			actions = append(actions, storage.Action{
				Detail: fmt.Sprintf("stop instance %s of %s", one.name, db), Host: one.node.IP,
				Do: func(ctx context.Context) error { return db.stop(ctx, one) },
			})
		}
	}
	return actions
}
