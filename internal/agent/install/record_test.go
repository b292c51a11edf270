//go:build linux

package install

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

func TestOnlyAnUnusedHostOfTheSameNameChangesOwner(t *testing.T) {
	h := newHost(t)
	claimAs := func(cluster, id, role string) error {
		return h.Claim(protocol.Claim{Owner: protocol.Owner{Cluster: cluster, ClusterID: id, Role: role}})
	}
	must(t, claimAs("demo", "abandoned", "node"))
	mentions(t, claimAs("other", "two", "node"), "already a node of cluster demo")
	h.claim()
	must(t, h.Install(h.upload(program("usr/bin/runc"))))
	must(t, h.Mark(protocol.Mark{Stage: protocol.Joined}))
	before := h.record()

	mentions(t, claimAs("demo", "two", "master"), "already a master of cluster demo (one)")
	mentions(t, claimAs("demo", "one", "node"), "already a master")
	h.claim()
	equal(t, before, h.record())
	equal(t, protocol.Joined, h.record().Stage)
}

func TestOfRivalClaimsOneWins(t *testing.T) {
	h := newHost(t)
	const rivals = 8
	winners := make(chan string, rivals)
	var group errgroup.Group
	for i := range rivals {
		group.Go(func() error {
			name := fmt.Sprint("cluster-", i)
			err := h.Claim(protocol.Claim{Owner: protocol.Owner{Cluster: name}})
			if err == nil {
				winners <- name
			}
			return err
		})
	}
	mentions(t, group.Wait(), "already")
	if len(winners) != 1 {
		t.Fatalf("%d claims won", len(winners))
	}
	equal(t, <-winners, h.record().Cluster)
}

func TestNothingIsWrittenWithoutARecordThatWeCanRead(t *testing.T) {
	h := newHost(t)
	before := h.snapshot()
	mentions(t, h.write(ours("/etc/ours")), protocol.StateDir)
	h.claim()
	must(t, os.WriteFile(h.path(protocol.RecordPath), []byte(`{"version": 2}`), 0o600))
	mentions(t, h.write(ours("/etc/ours")), "use a newer slipway")
	mentions(t, h.Claim(protocol.Claim{Owner: owner}), "use a newer slipway")
	h.looksLike(before)
}

func TestInspectOmitsWhatHasLostAFile(t *testing.T) {
	h := newHost(t)
	h.claim()
	whole, damaged := h.upload(program("bin/a")), h.upload(program("bin/b"), program("bin/c"))
	must(t, h.Install(whole))
	must(t, h.Install(damaged))
	for _, unit := range []string{"whole.service", "damaged.service"} {
		must(t, h.writeFiles([]protocol.File{ours("/etc/" + unit)}, unit))
		must(t, h.recordService(unit, "digest"))
	}
	must(t, os.Remove(h.path("/bin/c")))
	must(t, os.Remove(h.path("/etc/damaged.service")))
	equal(t, []string{whole.Digest}, h.record().Layers)
	equal(t, []protocol.ServiceRecord{{Unit: "whole.service", Digest: "digest"}}, h.record().Services)

	must(t, h.Install(h.upload(program("bin/b"), program("bin/c"))))
	equal(t, []string{whole.Digest, damaged.Digest}, h.record().Layers)
}
