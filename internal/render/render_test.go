package render

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/pkg/processor"
)

func expect(t *testing.T, out *strings.Builder, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), out.String()); diff != "" {
		t.Errorf("%s\nin full:\n%s", diff, out)
	}
}

func TestAPlanShowsChangesPodsQuorumStepsAndWarnings(t *testing.T) {
	var out strings.Builder
	Plan(&out, &processor.Plan{
		Cluster: "shop",
		Changes: []processor.Change{
			{Action: processor.ActionRemove, Host: "10.0.0.1", Role: "master", Detail: "it is dead"},
			{Action: processor.ActionRemove, Host: "10.0.0.4", Role: "node", Pods: []string{"a/1", "a/2", "a/3", "a/4", "a/5", "a/6", "a/7"}},
			{Action: processor.ActionRemove, Host: "10.0.0.5", Role: "node", Detail: "its role changes", Pods: []string{"b/1"}},
			{Action: processor.ActionJoin, Host: "10.0.0.12", Role: "master"},
		},
		Quorum:   &processor.QuorumChange{Before: processor.Quorum{Voters: 3, Healthy: 2, Needed: 2}, After: processor.Quorum{Voters: 3, Healthy: 3, Needed: 2}},
		Steps:    []string{"leave", "join"},
		Warnings: []string{"10.0.0.1 will not be cleaned"},
	})
	expect(t, &out, `
Plan for cluster shop:
  remove  10.0.0.1   master  it is dead
  remove  10.0.0.4   node    evicts a/1, a/2, a/3, a/4, a/5 and 2 more
  remove  10.0.0.5   node    its role changes; evicts b/1
  join    10.0.0.12  master
etcd before: 2 of 3 voters up, 2 needed; after: 3 of 3 voters up, 2 needed
Steps: leave, join
warning: 10.0.0.1 will not be cleaned
`)
}

func TestOnlyAPlanWithNoRefusalSaysThatNoChangeIsNeeded(t *testing.T) {
	var empty, refused strings.Builder
	Plan(&empty, &processor.Plan{Cluster: "shop", Steps: []string{"verify"}})
	expect(t, &empty, "Cluster shop needs no change.\n")
	Plan(&refused, &processor.Plan{Cluster: "shop", Refusals: []processor.Refusal{{Check: "quorum-lost"}}})
	expect(t, &refused, "")
}

func TestStatusShowsHostsMembersAndProblems(t *testing.T) {
	var out strings.Builder
	Status(&out, &processor.Status{
		Cluster: "shop", Image: "kubernetes:v1.34.3", EtcdMembers: []string{"one"}, Problems: []string{"10.0.0.2: no answer"},
		Hosts: []processor.HostStatus{
			{Address: "10.0.0.1", Name: "one", Role: "master", Ready: true, Version: "v1.34.3"},
			{Address: "10.0.0.2", Name: "two", Role: "node", Version: "v1.34.3"},
		},
	})
	expect(t, &out, `
Cluster shop (kubernetes:v1.34.3) is NOT healthy.

ADDRESS   NAME  ROLE    STATUS    VERSION
10.0.0.1  one   master  Ready     v1.34.3
10.0.0.2  two   node    NotReady  v1.34.3

etcd members: one
problem: 10.0.0.2: no answer
`)
}

func TestPlainLinesShowEachStepAndFewByteCounts(t *testing.T) {
	var out strings.Builder
	lines := NewLines(&out)
	const host = "10.0.0.1"
	for i, event := range []processor.Event{
		{Type: processor.EventStart, Step: "preprocess"},
		{Type: processor.EventNote, Message: "building the image"},
		{Type: processor.EventProgress, Step: "preprocess", Bytes: 7e6},
		{Type: processor.EventStart, Step: "bootstrap", Host: host},
		{Type: processor.EventProgress, Step: "bootstrap", Host: host, Bytes: 1e6, Total: 9e6},
		{Type: processor.EventProgress, Step: "bootstrap", Host: host, Bytes: 5e6, Total: 9e6},
		{Type: processor.EventProgress, Step: "bootstrap", Host: host, Bytes: 9e6, Total: 9e6},
		{Type: processor.EventDone, Step: "bootstrap", Host: host, Seconds: 12},
		{Type: processor.EventFailed, Step: "verify", Seconds: 0.5, Message: "left to the run's error"},
	} {
		event.Time = lines.start.Add(time.Duration(i) * 3 * time.Second)
		lines.Show(event)
	}
	expect(t, &out, `
   0.0s  cluster          preprocess
note: building the image
   6.0s  cluster          preprocess: 7.0 MB
   9.0s  10.0.0.1         bootstrap
  15.0s  10.0.0.1         bootstrap: 5.0 MB of 9.0 MB
  18.0s  10.0.0.1         bootstrap: 9.0 MB of 9.0 MB
  21.0s  10.0.0.1         bootstrap done (12.0s)
  24.0s  cluster          verify failed (0.5s)
`)
}

func TestJSONIsOneUnescapedLineForEachEvent(t *testing.T) {
	var out strings.Builder
	JSON{Out: &out}.Show(processor.Event{Time: time.Unix(0, 0).UTC(), Type: processor.EventFailed, Step: "join", Host: "10.0.0.1", Message: "a <b>\nc"})
	expect(t, &out, `{"time":"1970-01-01T00:00:00Z","type":"failed","step":"join","host":"10.0.0.1","message":"a <b>\nc"}`+"\n")
}
