// Package processor plans what a cluster needs, and carries the plan out.
//
// Load a Clusterfile with package clusterfile, then call Preview or Apply. Any call may be
// interrupted at any moment: the same call then carries on from what it finds.
package processor

import (
	"cmp"
	"io"
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// An error that matches one of these means that nothing was changed.
var (
	ErrBadInput = fault.ErrBadInput
	ErrRefused  = fault.ErrRefused
)

// Options apply to any call. The zero value works, but confirms nothing.
type Options struct {
	// Home replaces $SLIPWAY_HOME.
	Home string
	// Events is told what happens, one event at a time.
	Events func(Event)
	// Confirm is asked before anything is removed. If it is nil or returns false, the call is refused.
	Confirm func(*Plan) bool
	// AcceptHostKeys are hosts whose changed SSH key is to be trusted.
	AcceptHostKeys []netip.Addr
	// Login replaces, field by field, the recorded login of the hosts that a call is about.
	Login clusterfile.SSH
	// IgnoreDisruptionBudgets lets a drain delete the pods that a budget protects.
	IgnoreDisruptionBudgets bool
	// AllowDataLoss lets a host go that holds the last copy of a volume, and removes
	// the storage and databases that the Clusterfile no longer has.
	AllowDataLoss bool
	// Manifests has a plan hold the YAML of its storage changes.
	Manifests bool
	// ReplaceAllHosts lets Apply move a cluster to a Clusterfile that lists none of its hosts.
	ReplaceAllHosts bool
	// Adopt lets Apply take over a cluster that sealos built.
	Adopt bool
	// Debug is sent a copy of the call's log.
	Debug io.Writer

	// ConnectTimeout is for reaching a host and logging in.
	ConnectTimeout time.Duration
	// CommandTimeout is for one command on a host. An upload has none while it makes progress.
	CommandTimeout time.Duration
	// WaitTimeout is for one condition in the cluster, such as a node becoming ready.
	WaitTimeout time.Duration
}

// The timeouts that apply where Options has none.
const (
	DefaultConnectTimeout = 15 * time.Second
	DefaultCommandTimeout = 10 * time.Minute
	DefaultWaitTimeout    = 5 * time.Minute
)

func (o Options) connectLimit() wait.Limit {
	return wait.Limit{Duration: cmp.Or(o.ConnectTimeout, DefaultConnectTimeout), Flag: "--connect-timeout"}
}

func (o Options) commandLimit() wait.Limit {
	return wait.Limit{Duration: cmp.Or(o.CommandTimeout, DefaultCommandTimeout), Flag: "--command-timeout"}
}

func (o Options) waitLimit() wait.Limit {
	return wait.Limit{Duration: cmp.Or(o.WaitTimeout, DefaultWaitTimeout), Flag: "--wait-timeout"}
}
