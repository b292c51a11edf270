package processor

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// work is a plan in the form that the pipelines take.
type work struct {
	plan *Plan
	// founders are set if the cluster has yet to form. Its workers are then the only stage.
	founders []*checker.Host
	stages   []stage
	// masters and workers are those at the end. Workers that were not contacted are left out.
	masters []netip.Addr
	workers []*checker.Host
	// unmarked nodes need their labels or taints set, and unready ones must be waited for.
	unmarked []*seat
	unready  []*checker.Host
	// partial work must be followed by another plan.
	partial bool
	// adoption, if set, is all the work.
	adoption *adoption

	// lackImages are the members that have yet to get some sealos image.
	lackImages   []*checker.Host
	applications []application

	// parts are the add-ons that the storage step keeps in step, if syncsStorage is set.
	parts        []part
	syncsStorage bool
	// storageBehind means that the plan has something for that step to do.
	storageBehind bool
	// unreadable are the providers of which the plan could not tell what the leaving hosts hold.
	unreadable []string
	// budgetsMet are the disruption budgets that evacuating the storage will satisfy.
	budgetsMet []string
}

// stage is one kind of change. The masters that are in both before and after carry it out.
type stage struct {
	repair, join  []*checker.Host
	leave         []departure
	before, after []netip.Addr
	// sync are the workers whose balancers must follow.
	sync []*checker.Host
}

func (s stage) steady() []netip.Addr {
	return slices.DeleteFunc(slices.Clone(s.before), func(ip netip.Addr) bool { return !slices.Contains(s.after, ip) })
}

// departure is a host that leaves, perhaps to join again.
type departure struct {
	*checker.Host
	role clusterfile.Role
	// node is empty if the host has none.
	node  string
	drain bool
	// dead means that its data cannot be read, and returns that it joins again.
	dead, returns bool
	// notCleaned says why the host is left as it is, if so.
	notCleaned string
	reason     string
}

func (w *work) departures() []departure { return departuresOf(w.stages) }

func departuresOf(stages []stage) (departures []departure) {
	for _, stage := range stages {
		departures = append(departures, stage.leave...)
	}
	return departures
}

func (w *work) joiners() []*checker.Host {
	hosts := slices.Clone(w.founders)
	for _, stage := range w.stages {
		hosts = append(hosts, stage.join...)
	}
	return hosts
}

// receivers are the hosts that may be sent a payload.
func (w *work) receivers() []*checker.Host {
	hosts := slices.Clone(w.founders)
	for _, stage := range w.stages {
		hosts = slices.Concat(hosts, stage.repair, stage.join)
	}
	return hosts
}

// decide is the planner: desired minus observed.
func (s *situation) decide() *work {
	w := &work{plan: newPlan(s.desired.Name)}
	w.plan.Warnings = append(w.plan.Warnings, s.desired.Warnings...)
	if s.record == nil {
		s.planCreate(w)
		s.checkThisMachine(w.plan)
		return w
	}
	s.checkSettings(w.plan)
	switch {
	case s.record.Phase == state.Founding && s.only == nil:
		s.planCreate(w)
	case s.record.Phase == state.Formed:
		s.planScale(w)
	default:
		w.plan.refuse(unfinished(s.record.Phase))
	}
	return w
}

func unfinished(phase state.Phase) checker.Finding {
	verb := map[state.Phase]string{state.Founding: "apply", state.Recovering: "recover", state.Resetting: "reset"}[phase]
	return checker.Finding{
		Check: "unfinished", Problem: fmt.Sprintf("an earlier `slipway %s` did not finish", verb), Remedy: "run that command again",
	}
}

// foreign is a host that another cluster has claimed. A claim that was never used does not count:
// a create that is interrupted before it has stored its identity comes back with a new one.
func (s *situation) foreign(host *checker.Host) bool {
	if host.Stage() == "" || (s.record != nil && host.BelongsTo(s.record.ID)) {
		return false
	}
	record := host.Facts.Record
	return !record.Unused() || record.Cluster != s.desired.Name || host.Facts.Cluster != nil
}

func (s *situation) preflight(plan *Plan, joining, members []*checker.Host, nodes []kube.Node) {
	for _, host := range joining {
		if s.foreign(host) && s.builtBySealos() {
			plan.refuse(checker.SealosFinding(host)) // an adoption was interrupted
		} else if s.foreign(host) {
			plan.refuse(checker.Finding{
				Host: host.IP, Check: "other-cluster",
				Problem: fmt.Sprintf("is a %s of another cluster named %s, whose masters are gone or not listed", host.Facts.Record.Role, host.Facts.Record.Cluster),
				Remedy:  "take it out of that cluster; if that one is gone, `slipway reset -f` cleans the hosts of a Clusterfile",
			})
		}
	}
	plan.refuse(checker.Preflight(s.desired, joining, members, nodes)...)
}

func (p *Plan) addWorkloads(ip netip.Addr, workloads kube.Workloads, ignoreBudgets bool) {
	p.Changes[p.removals[ip]].Pods = workloads.Pods
	if len(workloads.Unmanaged) > 0 {
		p.warn("%s runs pods that have no controller and will not come back: %s", ip, strings.Join(workloads.Unmanaged, ", "))
	}
	for _, budget := range workloads.SpentBudgets {
		p.warn("disruption budget %s holds up the drain of %s until more of its pods are healthy", budget, ip)
	}
	for _, budget := range workloads.BlockingBudgets {
		if ignoreBudgets {
			p.warn("the pods of disruption budget %s on %s will be deleted in spite of it", budget, ip)
			continue
		}
		p.refuse(checker.Finding{
			Host: ip, Check: "disruption-budget", Problem: fmt.Sprintf("disruption budget %s lets none of its pods be evicted", budget),
			Remedy: "add a replica or loosen the budget, or accept the outage with --ignore-disruption-budgets",
		})
	}
}
