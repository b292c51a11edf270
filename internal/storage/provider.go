// Package storage is what the storage providers and the databases have in common: their interface,
// the cluster as they see it, StorageClasses, and the volumes that are tied to one host.
package storage

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/addon"
)

// Provider is an add-on that holds data. Its methods only read: each returns the actions that are
// still needed, and none when all is in step. A plan prints them, and a step asks again and does
// them, so whatever an interrupted run left behind must lead to the actions that finish its work.
//
// Evacuate is called on every provider, to guard an installation that no Clusterfile describes too.
// The other methods are called only on those that the Clusterfile asks for, or has just dropped.
type Provider interface {
	// Name is the provider as users know it.
	Name() string
	// PrepareHost gives a node, whose Host is connected and claimed by the time of the actions, what the provider needs there.
	PrepareHost(context.Context, *Site, Node) (Plan, error)
	// Install puts the operator in place and waits for it. One that somebody else installed is adopted as it is.
	Install(context.Context, *Site) (Plan, error)
	// Sync makes classes, settings and data follow the nodes that stay, and clears up after those that have gone.
	// A plan asks before Install's actions have run; a step asks after them.
	Sync(context.Context, *Site) (Plan, error)
	// Evacuate moves data off the leaving nodes, which are cordoned by the time of the actions, and not yet drained.
	// For a dead node it only unblocks what can be: its replacement may join later, and Sync then does the rest.
	Evacuate(context.Context, *Site) (Plan, error)
	// Remove uninstalls the provider, and names in Losses the data that goes with it.
	Remove(context.Context, *Site) (Plan, error)
	Status(context.Context, *Site) (Status, error)
}

// Plan is a provider's answer.
type Plan struct {
	// Actions are done in order. They must end even if there are Losses: what cannot be saved is left out.
	Actions []Action
	// Obstacles keep all the Actions from being done.
	Obstacles []Obstacle
	// Losses do so too, unless the user allows data loss.
	Losses   []Loss
	Warnings []string
	// Removes means that the Actions delete spare copies, which the user must confirm.
	Removes bool

	// Claims and Budgets, as "namespace/name", are set by Evacuate. They are the claims whose data it
	// answers for, which later providers pass over, and the disruption budgets that it will satisfy.
	Claims, Budgets []string
}

// Action is one change, which may be repeated, and which returns once its result has been read back.
type Action struct {
	// Detail is a short phrase in the imperative: "set the replica count to 2".
	Detail string
	// Host is the one that the action is about, if any.
	Host netip.Addr
	Do   func(context.Context) error
	// Bundle is the one that Do stocks, if any.
	Bundle *addon.Ref
	// Manifest, if set, gives the YAML that Do applies, with no secret in it.
	Manifest func(context.Context) (string, error)
}

// Obstacle is something that the user has to change.
type Obstacle struct {
	Host                   netip.Addr
	Check, Problem, Remedy string
}

func (o Obstacle) String() string { return about(o.Host, o.Problem+"; "+o.Remedy) }

// Loss is data that would be gone, or for whose copies the other nodes lack room. Problem names the volumes.
type Loss struct {
	Host            netip.Addr
	Problem, Remedy string
}

func (l Loss) String() string { return about(l.Host, l.Problem) }

func about(host netip.Addr, text string) string {
	if !host.IsValid() {
		return text
	}
	return host.String() + ": " + text
}

// Status is how a provider is now. Problems make the cluster unhealthy, and Warnings do not.
type Status struct {
	Version            string
	Classes            []string
	Databases          []Database
	Problems, Warnings []string
}

// Database is a PostgreSQL cluster and how to connect to it.
type Database struct {
	Name, Namespace          string
	Instances, Ready         int
	Primary                  string
	Secret, ConfigMap        string
	Service, ReadOnlyService string
}

// Act adds an action that is about no single host.
func (p *Plan) Act(do func(context.Context) error, detail string, args ...any) {
	p.Actions = append(p.Actions, Action{Detail: fmt.Sprintf(detail, args...), Do: do})
}

// Warn adds a warning.
func (p *Plan) Warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// Add appends all that another plan has.
func (p *Plan) Add(other Plan) {
	p.Actions = append(p.Actions, other.Actions...)
	p.Obstacles = append(p.Obstacles, other.Obstacles...)
	p.Losses = append(p.Losses, other.Losses...)
	p.Warnings = append(p.Warnings, other.Warnings...)
	p.Removes = p.Removes || other.Removes
	p.Claims = append(p.Claims, other.Claims...)
	p.Budgets = append(p.Budgets, other.Budgets...)
}
