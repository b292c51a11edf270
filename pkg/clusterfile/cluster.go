// Package clusterfile loads, defaults and validates a Clusterfile. It touches no host.
package clusterfile

import (
	"fmt"
	"net/netip"
	"strings"
)

// Cluster is the desired state that a Clusterfile describes, with every default applied.
type Cluster struct {
	Name string
	// Images are in run order.
	Images []Image
	// Hosts are in file order, one for each address.
	Hosts []Host
	// SSH is the cluster-wide login. Each Host already holds its own merged copy.
	SSH SSH
	// Env is spec.env, as K=V items.
	Env []string
	// GivenEnv is Inputs.Env. It is no part of the file: each sealos image keeps what it was given.
	GivenEnv []string
	// Command replaces the CMD of the first sealos image that a run installs.
	Command []string
	// Configs are in file order.
	Configs        []Config
	Network        Network
	VIP            netip.Addr
	APIPort        uint16
	PodSubnets     []netip.Prefix
	ServiceSubnets []netip.Prefix
	Kubeadm        Kubeadm
	// Storage is nil if the file has no such document.
	Storage *Storage
	// Databases are the Postgres documents, in file order.
	Databases []Postgres
	// Defaulted are the settings that the file leaves open. A sealos image, or a running cluster, may have others.
	Defaulted Defaulted
	// Warnings name what was ignored or looks mistaken, each with its position.
	Warnings []string
}

// Defaulted says which fields of a Cluster hold a default. Hosts then is this machine.
type Defaulted struct{ Hosts, VIP, APIPort, PodSubnets, ServiceSubnets bool }

// Image is one entry of spec.image.
type Image struct {
	Name     string
	Position Position
}

// IsOwn tells Slipway's own Kubernetes image from a sealos image.
func (i Image) IsOwn() bool {
	return strings.HasPrefix(i.Name, ownImagePrefix) && !strings.Contains(i.Name, "/")
}

// Position is a place in a Clusterfile.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Network says who provides the pod network.
type Network string

// The values of spec.network.
const (
	NetworkDefault Network = "default"
	NetworkNone    Network = "none"
)

// Role is what a host does in the cluster.
type Role string

// The roles.
const (
	Master Role = "master"
	Node   Role = "node"
)

// Host is one machine.
type Host struct {
	// IP is the address that the node uses inside the cluster, and its identity.
	IP   netip.Addr
	Role Role
	// OtherRoles are the rest of the words in roles, in lower case. They only select hosts.
	OtherRoles []string
	SSH        SSH
	// Env is hosts[].env, as K=V items.
	Env    []string
	Labels map[string]string
	Taints []Taint
}

// Endpoint is the "ip:port" that SSH dials.
func (h Host) Endpoint() string { return netip.AddrPortFrom(h.IP, h.SSH.Port).String() }

// Roles are Role and OtherRoles.
func (h Host) Roles() []string { return append([]string{string(h.Role)}, h.OtherRoles...) }

// Taint is a Kubernetes node taint.
type Taint struct {
	Key    string
	Value  string
	Effect string
}

// SSH is how to log in to a host.
type SSH struct {
	User string
	Port uint16
	// Password answers both the login and sudo.
	Password Secret
	// KeyFile is an absolute path, or starts with "~/". Empty means the usual files in ~/.ssh.
	KeyFile       string
	KeyData       string
	KeyPassphrase Secret
}

// Secret is a value given inline, or the place to read it from. At most one field is set.
type Secret struct {
	Inline   string
	File     string
	Variable string
}

// Kubeadm holds the user's five kubeadm documents as YAML in canonical spelling, with nulls and
// empty strings dropped. The first three are kubeadm.k8s.io/v1beta4. An absent document is nil.
// They omit the subnets and the API port, which are fields of Cluster, and the settings that
// Slipway forces. A document with nothing else in it is nil too.
type Kubeadm struct {
	Init      []byte
	Cluster   []byte
	Join      []byte
	Kubelet   []byte
	KubeProxy []byte
}

// ownImagePrefix starts the name of Slipway's own Kubernetes image.
const ownImagePrefix = "kubernetes:"

// HostsWithRole returns the hosts of one role, in file order.
func (c *Cluster) HostsWithRole(role Role) []Host {
	var hosts []Host
	for _, host := range c.Hosts {
		if host.Role == role {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
