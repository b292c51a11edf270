package kubeadmapi

import (
	"cmp"

	"sigs.k8s.io/yaml"
)

// Documents are a user's three kubeadm documents. An absent one is the zero value.
type Documents struct {
	Init    InitConfiguration
	Cluster ClusterConfiguration
	Join    JoinConfiguration
}

// Read decodes the documents, any of which may be nil.
func Read(init, cluster, join []byte) (documents Documents, err error) {
	err = cmp.Or(
		yaml.Unmarshal(init, &documents.Init),
		yaml.Unmarshal(cluster, &documents.Cluster),
		yaml.Unmarshal(join, &documents.Join))
	return documents, err
}

// EtcdDataDir is where a master's etcd member keeps its data.
func (d Documents) EtcdDataDir() string {
	if local := d.Cluster.Etcd.Local; local != nil && local.DataDir != "" {
		return local.DataDir
	}
	return "/var/lib/etcd"
}

// ExternalEtcd reports that etcd does not run on the masters.
func (d Documents) ExternalEtcd() bool { return d.Cluster.Etcd.External != nil }
