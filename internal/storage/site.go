package storage

import (
	"context"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// Site is the cluster that a provider works on.
type Site struct {
	// API is nil while a new cluster is planned. A kube.Kind then reads as empty.
	API *kube.Client
	// Planned is set while a plan is made. Nothing has been done yet, not even the Sync that precedes an Evacuate.
	Planned bool
	// Nodes are in address order.
	Nodes []Node
	// Class is the StorageClass that the Clusterfile's provider offers for databases, and DefaultClass says
	// whether it will be the default. When planning, it may not exist yet. It is empty with no Storage document.
	Class        string
	DefaultClass bool
	// Moved are the claims, as "namespace/name", that an earlier provider's Evacuate answers for.
	Moved []string

	Bundles Bundles
	// Exec runs a command in a pod, or in one of "deployment/NAME", and returns its standard output.
	// If the command fails, the error holds its standard error.
	Exec func(ctx context.Context, namespace, pod string, command ...string) ([]byte, error)
	// Wait limits the wait for one condition, and for any sign of progress while data moves.
	Wait wait.Limit
	// Note tells the user how a long action is going.
	Note func(format string, args ...any)
}

// Bundles supplies add-ons.
type Bundles interface {
	// Choose gives the version asked for, or else the one that the cluster has, or else the default.
	Choose(name addon.Name, version string) addon.Ref
	// Read returns a bundle's content without changing the cluster. It may have to build it.
	Read(context.Context, addon.Ref) (*addon.Content, error)
	// Stock is Read, after which the masters hold the bundle and serve its images.
	Stock(context.Context, addon.Ref) (*addon.Content, error)
}

// Node is a node, or a host that is about to be one.
type Node struct {
	Name string
	IP   netip.Addr
	// Host is nil unless it is connected and may be changed.
	Host   *checker.Host
	Kernel string
	Labels map[string]string
	// Tainted means that it repels ordinary pods for good, and not just for being cordoned or down.
	// Of a node that Returns, it says how that will be.
	Ready, Cordoned, Tainted bool

	// Joining is set only in a plan. The other fields then say how the node will be.
	Joining bool
	Leaving bool
	// Dead is a leaving node whose data cannot be read any more, as it is off or was reinstalled.
	Dead bool
	// Returns is a leaving node that joins again. Unless it is Dead too, it keeps its name and its data.
	Returns bool
}

// Eligible is a node that stays and is meant for ordinary pods, even if it is down or cordoned now.
func (n Node) Eligible() bool { return !n.Leaving && !n.Tainted }

// Usable is an eligible node that takes pods now.
func (n Node) Usable() bool { return n.Eligible() && n.Ready && !n.Cordoned }

// Where returns the nodes for which a condition holds, such as Node.Usable.
func (s *Site) Where(holds func(Node) bool) []Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(node Node) bool { return !holds(node) })
}

// Leaving returns the nodes to evacuate.
func (s *Site) Leaving() []Node { return s.Where(func(node Node) bool { return node.Leaving }) }

// Node finds a node by its name.
func (s *Site) Node(name string) (Node, bool) {
	i := slices.IndexFunc(s.Nodes, func(node Node) bool { return node.Name == name })
	if i < 0 {
		return Node{}, false
	}
	return s.Nodes[i], true
}
