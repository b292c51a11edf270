// Package config is the file through which slipway tells a host's agent what to keep in place.
package config

import "net/netip"

const (
	// Path is where the agent reads its Config, as JSON, when it starts.
	Path = "/etc/slipway/agent.json"
	// Version is the current format of Config.
	Version = 1
	// APIHost is the name under which every host reaches the API server.
	APIHost = "apiserver.cluster.local"
	// MirrorPort is where a master serves the container images that it holds. sealos's images want 5050 to 5054 free.
	MirrorPort = 5055
)

// Config is one host's share of the cluster's network.
type Config struct {
	Version  int        `json:"version"`
	NodeName string     `json:"nodeName"`
	NodeIP   netip.Addr `json:"nodeIP"`
	APIPort  uint16     `json:"apiPort"`
	// Balancer is nil on a master, where APIHost is the host itself.
	Balancer *Balancer `json:"balancer,omitempty"`
	// PodNetwork is nil when something else provides the pod network.
	PodNetwork *PodNetwork `json:"podNetwork,omitempty"`
	// Credentials are a client's, which in the API may only read Nodes.
	Credentials Credentials `json:"credentials"`
	// Mirror has the image mirror's serving certificate, and the CA of its clients. It is nil on a worker.
	Mirror *Credentials `json:"mirror,omitempty"`
	// Registry is set in a cluster whose sealos image runs one on each master.
	Registry *Registry `json:"registry,omitempty"`
}

// Registry is a name that stands for the host itself on a master, and elsewhere for the first master that answers on Port.
type Registry struct {
	Name string `json:"name"`
	Port uint16 `json:"port"`
	// IP, if set, is what the name stands for everywhere.
	IP netip.Addr `json:"ip,omitzero"`
}

// Balancer spreads connections to VIP over the healthy masters.
type Balancer struct {
	VIP     netip.Addr   `json:"vip"`
	Masters []netip.Addr `json:"masters"`
}

// PodNetwork is the default pod network.
type PodNetwork struct {
	Subnets []netip.Prefix `json:"subnets"`
}

// Credentials are the paths of PEM files.
type Credentials struct {
	CAFile   string `json:"caFile"`
	CertFile string `json:"certFile"`
	KeyFile  string `json:"keyFile"`
}

// APIAddress is what APIHost resolves to on this host.
func (c Config) APIAddress() netip.Addr {
	if c.Balancer != nil {
		return c.Balancer.VIP
	}
	return c.NodeIP
}
