package kubeadmapi

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"
)

const olderAPIVersion = "kubeadm.k8s.io/v1beta3"

var (
	// OldestKubernetes is the first whose kubeadm reads v1beta3.
	OldestKubernetes = version.MajorMinor(1, 22)
	firstWithV1beta4 = version.MajorMinor(1, 31)
)

// Dialect writes the documents as the kubeadm of one Kubernetes version reads them.
// Before 1.31 that is v1beta3, which has one value for each argument and lacks some settings.
type Dialect struct{ older bool }

// DialectOf takes a version that cannot be read for a current one.
func DialectOf(kubernetes string) Dialect {
	parsed, err := version.ParseGeneric(kubernetes)
	return Dialect{older: err == nil && parsed.LessThan(firstWithV1beta4)}
}

func (d Dialect) header(kind string) metav1.TypeMeta {
	if d.older {
		return metav1.TypeMeta{APIVersion: olderAPIVersion, Kind: kind}
	}
	return metav1.TypeMeta{APIVersion: APIVersion, Kind: kind}
}

// Each of the older types embeds the current one, and hides the fields whose form differs.
type (
	argMap map[string]string

	olderRegistration struct {
		NodeRegistrationOptions
		KubeletExtraArgs argMap `json:"kubeletExtraArgs,omitempty"`
	}
	olderComponent struct {
		ExtraArgs              argMap           `json:"extraArgs,omitempty"`
		ExtraVolumes           []HostPathMount  `json:"extraVolumes,omitempty"`
		CertSANs               []string         `json:"certSANs,omitempty"`
		TimeoutForControlPlane *metav1.Duration `json:"timeoutForControlPlane,omitempty"`
	}
	olderLocalEtcd struct {
		LocalEtcd
		ExtraArgs argMap `json:"extraArgs,omitempty"`
	}
	olderEtcd struct {
		Local    *olderLocalEtcd `json:"local,omitempty"`
		External *ExternalEtcd   `json:"external,omitempty"`
	}
	olderDiscovery struct {
		Discovery
		Timeout *metav1.Duration `json:"timeout,omitempty"`
	}
)

func mapOf(args []Arg) argMap {
	values := argMap{}
	for _, arg := range args {
		values[arg.Name] = arg.Value
	}
	return values
}

func (o NodeRegistrationOptions) older() olderRegistration {
	o.ImagePullSerial = nil
	return olderRegistration{o, mapOf(o.KubeletExtraArgs)}
}

func (c ControlPlaneComponent) older() olderComponent {
	return olderComponent{ExtraArgs: mapOf(c.ExtraArgs), ExtraVolumes: c.ExtraVolumes}
}

// Init writes an InitConfiguration.
func (d Dialect) Init(init InitConfiguration) ([]byte, error) {
	if init.TypeMeta = d.header("InitConfiguration"); !d.older {
		return yaml.Marshal(init)
	}
	init.Timeouts = nil
	return yaml.Marshal(struct {
		InitConfiguration
		NodeRegistration olderRegistration `json:"nodeRegistration"`
	}{init, init.NodeRegistration.older()})
}

// Join writes a JoinConfiguration.
func (d Dialect) Join(join JoinConfiguration) ([]byte, error) {
	if join.TypeMeta = d.header("JoinConfiguration"); !d.older {
		return yaml.Marshal(join)
	}
	discovery := olderDiscovery{join.Discovery, cmp.Or(join.Timeouts, &Timeouts{}).Discovery}
	join.Timeouts = nil
	return yaml.Marshal(struct {
		JoinConfiguration
		NodeRegistration olderRegistration `json:"nodeRegistration"`
		Discovery        olderDiscovery    `json:"discovery"`
	}{join, join.NodeRegistration.older(), discovery})
}

// Cluster writes a ClusterConfiguration, which in v1beta3 holds one of InitConfiguration's timeouts.
func (d Dialect) Cluster(cluster ClusterConfiguration, timeouts *Timeouts) ([]byte, error) {
	if cluster.TypeMeta = d.header("ClusterConfiguration"); !d.older {
		return yaml.Marshal(cluster)
	}
	api := cluster.APIServer.older()
	api.CertSANs, api.TimeoutForControlPlane = cluster.APIServer.CertSANs, cmp.Or(timeouts, &Timeouts{}).ControlPlaneComponentHealthCheck
	etcd := olderEtcd{External: cluster.Etcd.External}
	if local := cluster.Etcd.Local; local != nil {
		etcd.Local = &olderLocalEtcd{*local, mapOf(local.ExtraArgs)}
		etcd.Local.ExtraEnvs = nil
	}
	cluster.DNS.Disabled, cluster.Proxy, cluster.EncryptionAlgorithm = false, Proxy{}, ""
	cluster.CertificateValidityPeriod, cluster.CACertificateValidityPeriod = nil, nil
	return yaml.Marshal(struct {
		ClusterConfiguration
		Etcd              olderEtcd      `json:"etcd"`
		APIServer         olderComponent `json:"apiServer"`
		ControllerManager olderComponent `json:"controllerManager"`
		Scheduler         olderComponent `json:"scheduler"`
	}{cluster, etcd, api, cluster.ControllerManager.older(), cluster.Scheduler.older()})
}
