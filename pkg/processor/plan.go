package processor

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Action is a kind of change.
type Action string

// The actions. Later releases may add more.
const (
	// ActionInit starts one of a new cluster's first masters.
	ActionInit Action = "init"
	ActionJoin Action = "join"
	// ActionRemove takes a host out of the cluster and, if it can be reached, cleans it.
	ActionRemove Action = "remove"
	// ActionRepair restores files or services that are missing, stopped or out of date.
	ActionRepair Action = "repair"
	// ActionSyncIPVS gives a worker's balancer the current masters.
	ActionSyncIPVS Action = "sync-ipvs"
	// ActionSyncNode sets a Node's labels and taints.
	ActionSyncNode Action = "sync-node"
	// ActionStorage installs or adjusts storage or a database. ActionEvacuateStorage moves data off
	// the hosts that leave, and ActionRemoveStorage takes away what the Clusterfile has dropped.
	ActionStorage         Action = "storage"
	ActionEvacuateStorage Action = "evacuate-storage"
	ActionRemoveStorage   Action = "remove-storage"
	// ActionRunImage gives a host sealos images that it lacks, or runs an application image on a master.
	ActionRunImage Action = "run-image"
	// ActionAdopt takes over a node that sealos built.
	ActionAdopt Action = "adopt"
	// ActionCertificate adds names to a master's certificate.
	ActionCertificate Action = "cert"
	// ActionReset cleans a host as the whole cluster is destroyed.
	ActionReset Action = "reset"
	// ActionRecover rebuilds etcd from one master, and ActionFence stops another's control plane.
	ActionRecover Action = "recover"
	ActionFence   Action = "fence"
)

// Plan is what stands between the cluster as it is and as it should be.
type Plan struct {
	Cluster string `json:"cluster"`
	// Changes are in order, and empty when the cluster is in step.
	Changes []Change `json:"changes"`
	// Refusals stop the whole plan.
	Refusals []Refusal `json:"refusals"`
	Warnings []string  `json:"warnings"`
	// Steps name the pipeline that makes the changes.
	Steps []string `json:"steps"`
	// Quorum is set if etcd's members change.
	Quorum *QuorumChange `json:"quorum,omitempty"`
	// NeedsConfirmation is set if the plan removes something, or undoes an add or a delete.
	NeedsConfirmation bool `json:"needsConfirmation"`

	// removals says where in Changes each host is removed.
	removals map[netip.Addr]int
}

// Change is one action. Host and Role are empty if it is about the whole cluster.
type Change struct {
	Action Action           `json:"action"`
	Host   string           `json:"host"`
	Role   clusterfile.Role `json:"role"`
	Detail string           `json:"detail,omitempty"`
	// Pods are evicted from a host that is removed, each as "namespace/name".
	Pods []string `json:"pods,omitempty"`
	// Manifest is the YAML that the change applies, if Options.Manifests is set.
	Manifest string `json:"manifest,omitempty"`
}

// Refusal is a reason not to go on, and the way forward.
type Refusal struct {
	// Host is empty for a refusal about the whole cluster.
	Host    string `json:"host,omitempty"`
	Check   string `json:"check"`
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}

// QuorumChange is etcd before and after a plan.
type QuorumChange struct {
	Before Quorum `json:"before"`
	After  Quorum `json:"after"`
}

// Quorum counts etcd's voters, those that are up, and those that must be.
type Quorum struct {
	Voters  int `json:"voters"`
	Healthy int `json:"healthy"`
	Needed  int `json:"needed"`
}

func newPlan(cluster string) *Plan {
	return &Plan{Cluster: cluster, Changes: []Change{}, Refusals: []Refusal{}, Warnings: []string{}, Steps: []string{}}
}

func (p *Plan) change(action Action, host *checker.Host, detail string) {
	p.Changes = append(p.Changes, Change{Action: action, Host: host.IP.String(), Role: host.Role, Detail: detail})
}

func (p *Plan) remove(leaving departure) {
	if p.removals == nil {
		p.removals = map[netip.Addr]int{}
	}
	p.removals[leaving.IP] = len(p.Changes)
	p.Changes = append(p.Changes, Change{Action: ActionRemove, Host: leaving.IP.String(), Role: leaving.role, Detail: leaving.reason})
	p.NeedsConfirmation = true
	if leaving.notCleaned != "" {
		p.warn("%s will not be cleaned: %s", leaving.IP, leaving.notCleaned)
	}
}

func (p *Plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (p *Plan) refuse(findings ...checker.Finding) {
	for _, finding := range findings {
		refusal := Refusal{Check: finding.Check, Problem: finding.Problem, Remedy: finding.Remedy}
		if finding.Host.IsValid() {
			refusal.Host = finding.Host.String()
		}
		p.Refusals = append(p.Refusals, refusal)
	}
}

const unchanged = ", and nothing was changed"

// Err lists the refusals in an error that matches ErrRefused. It is nil if there are none.
func (p *Plan) Err() error {
	if len(p.Refusals) == 0 {
		return nil
	}
	var report strings.Builder
	for _, refusal := range p.Refusals {
		fmt.Fprintf(&report, "\n  %s [%s] %s\n    remedy: %s", refusal.subject(p.Cluster), refusal.Check, refusal.Problem, refusal.Remedy)
	}
	return fault.Refused("refused%s:%s", unchanged, report.String())
}

func (r Refusal) subject(cluster string) string {
	if r.Host == "" {
		return "cluster " + cluster
	}
	return r.Host
}

func addressList(addresses []netip.Addr) string {
	words := make([]string, len(addresses))
	for i, address := range addresses {
		words[i] = address.String()
	}
	return strings.Join(words, ", ")
}

func addressesOf(hosts []*checker.Host) []netip.Addr {
	addresses := make([]netip.Addr, len(hosts))
	for i, host := range hosts {
		addresses[i] = host.IP
	}
	return addresses
}
