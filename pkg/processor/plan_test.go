package processor

import (
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func warns(plan *Plan, text string) bool {
	return slices.ContainsFunc(plan.Warnings, func(warning string) bool { return strings.Contains(short(warning), text) })
}

func TestAnEmptyPlanHasListsAndNoNulls(t *testing.T) {
	got, err := json.Marshal(ha().look(keepHA()).decide().plan)
	const want = `{"cluster":"test","changes":[],"refusals":[],"warnings":[],"steps":[],"needsConfirmation":false}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestThePlanShowsTheQuorumOnlyIfVotersChange(t *testing.T) {
	got := ha().with(dead, 1).look(apply(hosts{2, 3, 6, 7, 8}, hosts{4, 5})).decide().plan.Quorum
	want := QuorumChange{Before: Quorum{Voters: 3, Healthy: 2, Needed: 2}, After: Quorum{Voters: 5, Healthy: 5, Needed: 3}}
	if got == nil || *got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := ha().look(remove(4)).decide().plan.Quorum; got != nil {
		t.Errorf("removing a worker shows %+v", got)
	}
}

func TestALostQuorumNamesASurvivorToRecoverFrom(t *testing.T) {
	err := ha().with(dead, 1, 2).look(keepHA()).decide().plan.Err()
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "`slipway recover -c test --from 192.168.0.3`") {
		t.Errorf("got %v", err)
	}
}

func TestARepairInAnOutageCanTakeLayersFromTheOtherMasters(t *testing.T) {
	w := ha().with(dead, 1).with(stopped, 2).look(keepHA()).decide()
	if got := w.stages[0].before; !slices.Equal(got, hosts{2, 3}.addresses()) {
		t.Errorf("the masters at hand are %v", got)
	}
}

func TestAnUnfinishedResetOrRecoveryIsNotTakenForDamage(t *testing.T) {
	for phase, verb := range map[state.Phase]string{state.Resetting: "slipway reset", state.Recovering: "slipway recover"} {
		w := ha()
		w.record.Phase = phase
		if plan := w.look(keepHA()).decide().plan; refusalsOf(plan) != "unfinished" || !strings.Contains(plan.Refusals[0].Problem, verb) {
			t.Errorf("%s: %v", phase, plan.Err())
		}
	}
}

func TestOnlyAKubeletThatReportsIsDrained(t *testing.T) {
	w := cluster(hosts{1}, span(2, 6)).with(dead, 3).with(reinstalled, 4).with(leaving, 5).with(stopped, 6).look(apply(hosts{1}, nil)).decide()
	var drained, cleaned hosts
	for _, leaving := range w.departures() {
		if leaving.drain {
			drained = append(drained, number(leaving.IP))
		}
		if leaving.notCleaned == "" {
			cleaned = append(cleaned, number(leaving.IP))
		}
	}
	if slices.Sort(cleaned); !slices.Equal(drained, hosts{2}) || !slices.Equal(cleaned, hosts{2, 4, 5, 6}) {
		t.Errorf("drained %v and cleaned %v", drained, cleaned)
	}
}

func TestWithAnExternalEtcdADeadMasterKeepsNoneOutAndFreesItsName(t *testing.T) {
	s := cluster(hosts{1, 2, 3, 4, 5}, nil).with(dead, 1, 2).with(named("host1"), 6).look(apply(span(2, 6), nil))
	s.kubeadm.Cluster.Etcd.External, s.live.Members = &kubeadmapi.ExternalEtcd{}, nil
	if plan := s.decide().plan; plan.Err() != nil || changesOf(plan) != "remove 1 master, join 6 master" || plan.Quorum != nil {
		t.Errorf("%s, quorum %v, %v", changesOf(plan), plan.Quorum, plan.Err())
	}
}

func TestLabelsAndTaintsAreKeptInStep(t *testing.T) {
	marked := keepHA()
	marked.listed[0].Labels = map[string]string{"disk": "ssd"}
	marked.listed[3].Taints = []clusterfile.Taint{{Key: "gpu", Effect: "NoSchedule"}}
	labelled := func(_ *world, m *machine) { m.node.labels = map[string]string{"disk": "hdd"} }
	check(t, []scenario{
		{name: "added", world: ha(), command: marked, changes: "sync-node 1 master, sync-node 4 node"},
		{name: "dropped", world: ha().with(labelled, 5), command: keepHA(), changes: "sync-node 5 node"},
		{name: "on a host that is down", world: ha().with(labelled, 5).with(dead, 5), command: keepHA(), changes: "sync-node 5 node", warning: "5 is skipped"},
		{name: "not by a command for another host", world: ha().with(labelled, 5), command: remove(4), changes: "remove 4 node"},
	})
}

func TestAFileThatUndoesAnAddOrADeleteAsksFirst(t *testing.T) {
	w := ha()
	w.record.Edits = []state.Edit{{IP: address(5), Added: true}, {IP: address(6)}}
	for name, want := range map[string]struct {
		command command
		warning string
	}{
		"without the added host": {apply(hosts{1, 2, 3}, hosts{4}), "would undo `slipway add` of 5"},
		"with the deleted host":  {apply(hosts{1, 2, 3}, hosts{4, 5, 6}), "would undo `slipway delete` of 6"},
		"up to date":             {keepHA(), ""},
		"an add is meant":        {add(nil, hosts{6}), ""},
	} {
		plan := w.look(want.command).decide().plan
		if stale := want.warning != ""; plan.NeedsConfirmation != stale || warns(plan, want.warning) != stale {
			t.Errorf("%s: confirmation %t, warnings %q", name, plan.NeedsConfirmation, plan.Warnings)
		}
	}
}

func TestThePlanRepeatsTheParsersWarnings(t *testing.T) {
	s := ha().look(keepHA())
	s.desired.Warnings = []string{"unknown field"}
	if plan := s.decide().plan; !warns(plan, "unknown field") {
		t.Errorf("got %q", plan.Warnings)
	}
}

func TestSettingsThatARunningClusterCannotTakeOnAreRefused(t *testing.T) {
	other := []netip.Prefix{netip.MustParsePrefix("172.16.0.0/16")}
	for problem, edit := range map[string]func(*clusterfile.Cluster){
		"the image cannot change":            func(c *clusterfile.Cluster) { c.Images[0].Name = "kubernetes:v1.35.0" },
		"the VIP cannot change":              func(c *clusterfile.Cluster) { c.VIP = c.VIP.Next() },
		"the API port cannot change":         func(c *clusterfile.Cluster) { c.APIPort++ },
		"the pod subnet cannot change":       func(c *clusterfile.Cluster) { c.PodSubnets = other },
		"the service subnet cannot change":   func(c *clusterfile.Cluster) { c.ServiceSubnets = other },
		"spec.network cannot change":         func(c *clusterfile.Cluster) { c.Network = clusterfile.NetworkNone },
		"the ClusterConfiguration differs":   func(c *clusterfile.Cluster) { c.Kubeadm.Cluster = []byte("clusterName: x") },
		"the KubeletConfiguration differs":   func(c *clusterfile.Cluster) { c.Kubeadm.Kubelet = []byte("maxPods: 9") },
		"the KubeProxyConfiguration differs": func(c *clusterfile.Cluster) { c.Kubeadm.KubeProxy = []byte("mode: ipvs") },
	} {
		s := ha().look(keepHA())
		edit(s.desired)
		if plan := s.decide().plan; refusalsOf(plan) != "fixed-setting" || !strings.HasPrefix(plan.Refusals[0].Problem, problem) {
			t.Errorf("want %q, got %v", problem, plan.Err())
		}
	}
}

func TestADocumentForLaterJoinsMayChange(t *testing.T) {
	s := ha().look(keepHA())
	s.desired.Kubeadm.Join = []byte("skipPhases: [x]")
	if plan := s.decide().plan; plan.Err() != nil || !warns(plan, "JoinConfiguration applies only to hosts that join from now on") {
		t.Errorf("%v, %q", plan.Err(), plan.Warnings)
	}
}

func TestAFailedCreateGoesOnWithACorrectedDocument(t *testing.T) {
	s := cutOff(t, blankHosts(5), keepHA(), func(w *world) bool { return w.record.Phase == state.Founding }).look(keepHA())
	s.recorded.Kubeadm.Kubelet = []byte("maxPods: -1")
	s.desired = s.withRecordedDocuments(s.desired)
	if plan := s.decide().plan; plan.Err() != nil || s.desired.Kubeadm.Kubelet != nil {
		t.Errorf("%v, with %q", plan.Err(), s.desired.Kubeadm.Kubelet)
	}
}

func TestADocumentThatTheFileDropsPersists(t *testing.T) {
	s := ha().look(keepHA())
	file := s.desired
	s.recorded.Kubeadm.Kubelet = []byte("maxPods: 9")
	s.desired = s.withRecordedDocuments(file)
	if plan := s.decide().plan; plan.Err() != nil || string(s.desired.Kubeadm.Kubelet) != "maxPods: 9" || !warns(plan, "keeps the one it has") {
		t.Errorf("%v, %q, with %q", plan.Err(), plan.Warnings, s.desired.Kubeadm.Kubelet)
	}
	if file.Kubeadm.Kubelet != nil || file.Warnings != nil {
		t.Error("the caller's Clusterfile was changed")
	}
}

func TestThePlanShowsWhatADrainWouldMeet(t *testing.T) {
	workloads := kube.Workloads{
		Pods: []string{"shop/web", "shop/lone"}, Unmanaged: []string{"shop/lone"}, SpentBudgets: []string{"shop/web"}, BlockingBudgets: []string{"shop/db"},
	}
	for ignoreBudgets, refusals := range map[bool]string{false: "disruption-budget 5", true: ""} {
		plan := ha().look(apply(hosts{1, 2, 3}, hosts{6})).decide().plan
		plan.addWorkloads(address(5), workloads, ignoreBudgets)
		for _, change := range plan.Changes {
			if slices.Equal(change.Pods, workloads.Pods) != (short(change.Host) == "5") {
				t.Errorf("%+v", change)
			}
		}
		if refusalsOf(plan) != refusals || warns(plan, "budget shop/db on 5 will be deleted") != ignoreBudgets ||
			!warns(plan, "will not come back: shop/lone") || !warns(plan, "budget shop/web holds up the drain of 5") {
			t.Errorf("ignoring budgets %t: %v, %q", ignoreBudgets, plan.Err(), plan.Warnings)
		}
	}
}

func TestStatusNamesWhatIsWrongWithEachHost(t *testing.T) {
	if status := ha().look(keepHA()).status(); !status.Healthy || len(status.Hosts) != 5 || len(status.EtcdMembers) != 3 {
		t.Errorf("a sound cluster: %+v", status)
	}
	status := ha().with(dead, 1).with(stopped, 4).with(nodeDeleted, 5).look(keepHA()).status()
	const want = "1: no answer; 4: its kubelet has stopped reporting; 5: it has no Node"
	if got := short(strings.Join(status.Problems, "; ")); status.Healthy || got != want {
		t.Errorf("healthy %t, problems %q", status.Healthy, got)
	}
}
