package processor

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/etcd"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// voters says of each of etcd's voters whether it is up.
type voters map[netip.Addr]bool

func (v voters) down() []netip.Addr {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(v), netip.Addr.Compare), func(ip netip.Addr) bool { return v[ip] })
}

func (v voters) quorum() Quorum {
	return Quorum{Voters: len(v), Healthy: len(v) - len(v.down()), Needed: etcd.Quorum(len(v))}
}

func votersOf(members []checker.Member) voters {
	v := voters{}
	for _, member := range members {
		if !member.Learner {
			v[member.IP] = member.Healthy
		}
	}
	return v
}

// checkQuorum plays the stages through, one member at a time, as etcd will see them.
func (s *situation) checkQuorum(w *work) *checker.Finding {
	if s.kubeadm.ExternalEtcd() {
		return nil
	}
	v := votersOf(s.live.Members)
	before := v.quorum()
	changed := false
	for _, stage := range w.stages {
		changed = changed || !slices.Equal(stage.before, stage.after)
		if finding := v.play(stage); finding != nil {
			return finding
		}
	}
	if changed {
		w.plan.Quorum = &QuorumChange{Before: before, After: v.quorum()}
	}
	// A Clusterfile has this warning from its parser.
	if changed && s.only != nil && len(v)%2 == 0 {
		w.plan.warn("%d masters survive no more failures than %d; use an odd number, not an even one", len(v), len(v)-1)
	}
	if down := v.down(); len(down) > 0 {
		w.plan.warn("etcd is down on %s", addressList(down))
	}
	return nil
}

func (v voters) play(stage stage) *checker.Finding {
	// A repair, or a join that is taken up again, ends only when the host's member is up.
	for _, host := range slices.Concat(stage.repair, stage.join) {
		if _, votes := v[host.IP]; votes {
			v[host.IP] = true
		}
	}
	for _, leaving := range stage.leave {
		delete(v, leaving.IP)
		if quorum := v.quorum(); quorum.Healthy < quorum.Needed {
			return &checker.Finding{
				Host: leaving.IP, Check: "quorum",
				Problem: fmt.Sprintf("without it, %d of etcd's %d voters would be up, and %d must be", quorum.Healthy, quorum.Voters, quorum.Needed),
				Remedy:  fmt.Sprintf("bring back or remove %s first", addressList(v.down())),
			}
		}
	}
	for _, master := range withRole(stage.join, clusterfile.Master) {
		if _, votes := v[master.IP]; !votes && len(v.down()) > 0 {
			return &checker.Finding{
				Host: master.IP, Check: "quorum",
				Problem: fmt.Sprintf("etcd admits no member while a voter is down, as %s is", addressList(v.down())),
				Remedy:  "bring that master back, or remove it in the same apply",
			}
		}
		v[master.IP] = true
	}
	return nil
}

// planOutage is for a cluster that cannot be read. All that can be planned is to restart what has stopped.
func (s *situation) planOutage(w *work, seats []*seat) {
	var repairs stage
	for _, seat := range seats {
		// A repair may need a layer from any master.
		if seat.BelongsTo(s.record.ID) && seat.currentRole() == clusterfile.Master {
			repairs.before, repairs.after = append(repairs.before, seat.IP), append(repairs.after, seat.IP)
		}
		if seat.Role == clusterfile.Master && len(s.broken[seat.IP]) > 0 && s.inScope(seat.IP) && !slices.Contains(s.record.Fenced, seat.IP) {
			repairs.repair = append(repairs.repair, seat.Host)
			w.plan.change(ActionRepair, seat.Host, strings.Join(s.broken[seat.IP], ", "))
		}
	}
	if len(repairs.repair) > 0 {
		w.stages, w.partial = []stage{repairs}, true
		w.plan.warn("%s; the masters are repaired first, and the rest is planned after that", s.outage().Problem)
		return
	}
	w.plan.refuse(s.outage())
	for _, seat := range seats {
		if seat.Role == clusterfile.Master && seat.Err != nil {
			w.plan.refuse(checker.ConnectionFinding(seat.Host))
		}
	}
}

// outage explains a live cluster that has an APIErr or an EtcdErr.
func (s *situation) outage() checker.Finding {
	if s.live.EtcdErr == nil {
		return checker.Finding{
			Check: "api", Problem: fmt.Sprintf("no API server answers (%v)", s.live.APIErr),
			Remedy: "on a master, see `crictl ps -a` and `journalctl -u kubelet`",
		}
	}
	survivor := "IP"
	for _, host := range s.sortedHosts() {
		if host.BelongsTo(s.record.ID) && host.Stage() == protocol.Joined && host.Facts.Cluster != nil && !slices.Contains(s.record.Fenced, host.IP) {
			survivor = host.IP.String()
			break
		}
	}
	problem := "etcd has lost its quorum"
	if quorum := votersOf(s.live.Members).quorum(); quorum.Voters > 0 {
		problem += fmt.Sprintf(": %d of its %d voters must be up", quorum.Needed, quorum.Voters)
	}
	return checker.Finding{
		Check: "quorum-lost", Problem: problem,
		Remedy: fmt.Sprintf("bring the masters back; if they are gone for good, run `slipway recover -c %s --from %s`", s.record.Name, survivor),
	}
}
