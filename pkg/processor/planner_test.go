package processor

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/state"
)

func TestCreating(t *testing.T) {
	const create = "init 1 master, init 2 master, init 3 master, join 4 node, join 5 node"
	claimed := cutOff(t, blankHosts(7), keepHA(), func(w *world) bool { return w.host(1).stage != "" })
	founding := cutOff(t, blankHosts(7), keepHA(), func(w *world) bool { return w.host(2).etcd && w.host(4).installed })
	if claimed.record.Phase != "" || founding.record.Phase != state.Founding {
		t.Fatalf("the runs were cut off in phases %q and %q", claimed.record.Phase, founding.record.Phase)
	}
	check(t, []scenario{
		{name: "three masters and two workers", world: blankHosts(5), command: keepHA(), changes: create},
		{name: "one host", world: blankHosts(1), command: apply(hosts{1}, nil), changes: "init 1 master"},
		{name: "every unfit host is reported at once",
			world:   blankHosts(5).with(dead, 2).with(joinedByHand, 3).with(named("twin"), 1).with(named("TWIN"), 4).with(ofAnotherCluster, 5),
			command: keepHA(), refusals: "other-cluster 5, login 2, foreign-software 3, hostname 4"},
		{name: "a claim that was never used is taken over", world: claimed, command: keepHA(), changes: create},
		{name: "an interrupted founding is resumed", world: founding, command: keepHA(), changes: create},
		{name: "masters that the file has gained wait for the founding", world: founding, command: apply(hosts{1, 2, 3, 4, 6}, hosts{5}),
			changes: "init 1 master, init 2 master, init 3 master, join 5 node", warning: "the create that was interrupted is finished first"},
		{name: "a founder cannot be dropped", world: founding, command: apply(hosts{1, 2, 6}, hosts{4, 5}), refusals: "unfinished 3"},
		{name: "add does not take over a founding", world: founding, command: add(nil, hosts{6}), refusals: "unfinished"},
	})
}

func TestScalingWorkers(t *testing.T) {
	check(t, []scenario{
		{name: "an unchanged file checks every host and changes none", world: ha(), command: keepHA(), contacted: span(1, 5)},
		{name: "a new worker concerns only itself and the masters", world: ha(), command: apply(hosts{1, 2, 3}, hosts{4, 5, 6}),
			changes: "join 6 node", contacted: hosts{1, 2, 3, 6}},
		{name: "one joins before another leaves", world: ha(), command: apply(hosts{1, 2, 3}, hosts{5, 6}), changes: "join 6 node, remove 4 node"},
		{name: "the last ones leave", world: ha(), command: apply(hosts{1, 2, 3}, nil), changes: "remove 4 node, remove 5 node"},
		{name: "a name that a Node has is refused", world: ha().with(named("host4"), 6), command: add(nil, hosts{6}), refusals: "hostname 6"},
		{name: "a dead host's name is free for its replacement", world: ha().with(dead, 4).with(named("host4"), 6),
			command: apply(hosts{1, 2, 3}, hosts{5, 6}), changes: "remove 4 node, join 6 node", warning: "4 will not be cleaned"},
		{name: "a Node that the record lacks is removed", world: ha().with(unrecorded, 5), command: apply(hosts{1, 2, 3}, hosts{4}), changes: "remove 5 node"},
		{name: "one that was joined by hand is removed but not cleaned", world: ha().with(joinedByHand, 6), command: keepHA(),
			changes: "remove 6 node", warning: "6 will not be cleaned: Slipway did not install"},
		{name: "another cluster's host is not taken", world: ha().with(ofAnotherCluster, 6), command: add(nil, hosts{6}), refusals: "other-cluster 6"},
		{name: "one that went to another cluster is not cleaned", world: ha().with(ofAnotherCluster, 5), command: remove(5),
			changes: "remove 5 node", warning: "5 will not be cleaned"},
	})
}

func TestScalingMasters(t *testing.T) {
	check(t, []scenario{
		{name: "one to three", world: cluster(hosts{1}, hosts{4}), command: apply(hosts{1, 2, 3}, hosts{4}),
			changes: "join 2 master, join 3 master, sync-ipvs 4 node"},
		{name: "three to one, without the first", world: ha(), command: apply(hosts{3}, hosts{4, 5}),
			changes: "remove 1 master, remove 2 master, sync-ipvs 4 node, sync-ipvs 5 node"},
		{name: "all are replaced", world: ha(), command: apply(hosts{6, 7, 8}, hosts{4, 5}),
			changes: "join 6 master, join 7 master, join 8 master, remove 1 master, remove 2 master, remove 3 master, sync-ipvs 4 node, sync-ipvs 5 node"},
		{name: "the only master and a worker swap roles", world: cluster(hosts{1}, hosts{2, 3}), command: apply(hosts{2}, hosts{1, 3}),
			changes: "remove 2 node, join 2 master, remove 1 master, join 1 node, sync-ipvs 3 node"},
		{name: "a master becomes a worker", world: cluster(hosts{1, 2}, nil), command: apply(hosts{2}, hosts{1}), changes: "remove 1 master, join 1 node"},
		{name: "a worker that missed a change is caught up", world: ha().with(behind, 5), command: keepHA(), changes: "sync-ipvs 5 node"},
	})
}

func TestAimedCommandsLeaveOtherHostsAlone(t *testing.T) {
	untidy := func() *world { return ha().with(stopped, 3).with(reinstalled, 4).with(joinedByHand, 7) }
	check(t, []scenario{
		{name: "add a worker", world: untidy(), command: add(nil, hosts{6}), changes: "join 6 node", contacted: hosts{1, 2, 3, 6}, warning: "etcd is down on 3"},
		{name: "delete a worker", world: untidy(), command: remove(5), changes: "remove 5 node", contacted: hosts{1, 2, 3, 5}, warning: "4 is down"},
		{name: "delete a master, which only the balancers follow", world: untidy(), command: remove(3),
			changes: "remove 3 master, sync-ipvs 5 node", warning: "2 masters survive no more failures than 1"},
		{name: "a host whose removal was cut off stays as it is", world: ha().with(leaving, 4), command: remove(5), changes: "remove 5 node"},
		{name: "nor is a half-joined worker told of masters, so it must keep one", world: ha().with(almostJoined, 4).with(behind, 4),
			command: remove(1), refusals: "stranded 4"},
	})
}

func TestInterruptedWorkIsFinishedOrUndone(t *testing.T) {
	const sync = ", sync-ipvs 4 node, sync-ipvs 5 node"
	check(t, []scenario{
		{name: "a learner joins again", world: ha().with(leftAsLearner, 3), command: keepHA(), changes: "join 3 master"},
		{name: "an unwanted learner goes before another joins", world: ha().with(leftAsLearner, 3), command: apply(hosts{1, 2, 6}, hosts{4, 5}),
			changes: "remove 3 master, join 6 master" + sync},
		{name: "a dead learner has not joined", world: ha().with(leftAsLearner, 3).with(dead, 3), command: keepHA(), refusals: "login 3"},
		{name: "a half-joined voter that is down comes up before a new one joins", world: cluster(hosts{3, 4, 5}, nil).with(almostJoined, 5).with(stopped, 5),
			command: apply(span(1, 5), nil), changes: "join 5 master, join 1 master, join 2 master"},
		{name: "a master that had begun to leave joins afresh", world: ha().with(leaving, 1), command: keepHA(), changes: "remove 1 master, join 1 master"},
		{name: "so does one that etcd has removed", world: ha().with(voteRemoved, 1), command: keepHA(), changes: "remove 1 master, join 1 master"},
		{name: "a worker that had begun to leave is not just uncordoned", world: ha().with(leaving, 4), command: apply(hosts{1, 2, 3}, hosts{4, 5, 6}),
			changes: "join 6 node, remove 4 node, join 4 node"},
		{name: "one that was only cordoned is", world: ha().with(cordoned, 4), command: keepHA(), changes: "sync-node 4 node"},
		{name: "and so is a half-joined one", world: ha().with(almostJoined, 4).with(cordoned, 4), command: keepHA(), changes: "join 4 node, sync-node 4 node"},
		{name: "a host that has left is still cleaned", world: ha().with(almostGone, 5), command: remove(5), changes: "remove 5 node"},
		{name: "a deleted Node registers again", world: ha().with(nodeDeleted, 1, 4), command: keepHA(), changes: "join 1 master, join 4 node"},
	})
}

func TestDeadAndUnreachableHosts(t *testing.T) {
	const sync = ", sync-ipvs 4 node, sync-ipvs 5 node"
	check(t, []scenario{
		{name: "a dead master leaves before its replacement joins", world: ha().with(dead, 1), command: apply(hosts{2, 3, 6}, hosts{4, 5}),
			changes: "remove 1 master, join 6 master" + sync, warning: "1 will not be cleaned"},
		{name: "a dead worker is removed", world: ha().with(dead, 4), command: remove(4), changes: "remove 4 node", warning: "4 will not be cleaned"},
		{name: "a reinstalled master is cleared and joins", world: ha().with(reinstalled, 1), command: keepHA(), changes: "remove 1 master, join 1 master"},
		{name: "a reinstalled worker too", world: ha().with(reinstalled, 4), command: keepHA(), changes: "remove 4 node, join 4 node"},
		{name: "but not before its key is accepted", world: ha().with(keyChanged, 4), command: keepHA(), refusals: "host-key 4"},
		{name: "a changed key is not a death", world: ha().with(keyChanged, 1), command: remove(1), refusals: "host-key 1"},
		{name: "an unrelated dead worker is named", world: ha().with(dead, 4), command: apply(hosts{1, 2, 3}, hosts{4, 5, 6}),
			changes: "join 6 node", contacted: hosts{1, 2, 3, 6}, warning: "4 is down"},
		{name: "a dead master does not keep a worker out", world: ha().with(dead, 1), command: add(nil, hosts{6}), changes: "join 6 node", warning: "1 is skipped"},
		{name: "a dead worker does not keep masters out", world: ha().with(dead, 4), command: add(hosts{6, 7}, nil),
			changes: "join 6 master, join 7 master, sync-ipvs 5 node", warning: "4 is skipped"},
		{name: "a host that only refuses SSH is skipped", world: ha().with(refusesSSH, 4), command: keepHA(), warning: "4 is skipped"},
		{name: "and cannot be removed", world: ha().with(refusesSSH, 4), command: remove(4), refusals: "login 4"},
		{name: "nor can one whose Lease is fresh", world: ha().with(dropsSSH, 4), command: remove(4), refusals: "login 4"},
		{name: "nor one whose etcd answers", world: ha().with(dropsSSH, 1).with(apiCrashes, 1), command: remove(1), refusals: "login 1"},
		{name: "a running worker that cannot be told keeps a master", world: ha().with(refusesSSH, 4), command: apply(hosts{6}, hosts{4, 5}), refusals: "stranded 4"},
		{name: "one of those that it had when it was first skipped", world: ha().with(skippedEarlier, 4).with(refusesSSH, 4), command: remove(1), refusals: "stranded 4"},
		{name: "also while that master joins afresh", world: ha().with(refusesSSH, 4).with(leaving, 1), command: apply(hosts{1, 6, 7}, hosts{4, 5}), refusals: "stranded 4"},
		{name: "stopped services are repaired", world: ha().with(stopped, 4), command: keepHA(), changes: "repair 4 node", warning: "4 is not Ready"},
	})
}

func TestTheControlPlaneIsKeptWorking(t *testing.T) {
	check(t, []scenario{
		{name: "the last master stays", world: cluster(hosts{1}, hosts{2}), command: remove(1), refusals: "last-master"},
		{name: "one that has to join afresh cannot be the only one", world: ha().with(leaving, 1), command: apply(hosts{1}, hosts{4, 5}), refusals: "last-master"},
		{name: "a live voter stays while the quorum needs it", world: ha().with(dead, 1), command: remove(2), refusals: "quorum 2"},
		{name: "unless the dead one goes too", world: cluster(hosts{1, 2, 3}, nil).with(dead, 2), command: remove(1, 2),
			changes: "remove 2 master, remove 1 master", warning: "2 will not be cleaned"},
		{name: "none joins while a voter is dead", world: ha().with(dead, 1), command: add(hosts{6}, nil), refusals: "quorum 6"},
		{name: "a voter that can be repaired is repaired first", world: cluster(hosts{1, 2, 3}, nil).with(stopped, 3), command: apply(span(1, 5), nil),
			changes: "repair 3 master, join 4 master, join 5 master", warning: "3 is not Ready"},
		{name: "the last API server stays", world: ha().with(apiCrashes, 3), command: remove(1, 2), refusals: "api"},
		{name: "the lock needs most masters", world: ha().with(refusesSSH, 1, 2), command: add(nil, hosts{6}), refusals: "lock"},
		{name: "until the end of the run", world: ha().with(refusesSSH, 1), command: remove(2), refusals: "lock"},
		{name: "so a dead master leaves before a reinstalled one", world: cluster(span(1, 5), nil).with(reinstalled, 1).with(dead, 2).with(refusesSSH, 3),
			command: remove(1, 2), changes: "remove 2 master, remove 1 master", warning: "3 is skipped"},
		{name: "a lost quorum stops everything", world: ha().with(dead, 1, 2), command: remove(1, 2), refusals: "quorum-lost, login 1, login 2"},
		{name: "unless a repair brings it back", world: ha().with(stopped, 1, 2), command: apply(hosts{1, 2, 3}, hosts{4, 5, 6}),
			changes: "repair 1 master, repair 2 master", warning: "etcd has lost its quorum"},
		{name: "no API server answers", world: ha().with(apiCrashes, 1, 2, 3), command: keepHA(), refusals: "api"},
	})
}
