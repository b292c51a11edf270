package runtime

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/agent/config"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// distribution is what kubeadm must know of the cluster's image. A sealos rootfs leaves the container images' names to kubeadm.
type distribution struct {
	image.Image
	criSocket string
}

func (k *Kubeadm) distribution(host *checker.Host) distribution {
	if rootfs := k.Record.SealosImages.Rootfs(host.Facts.Arch); rootfs != nil {
		return distribution{image.Image{Version: rootfs.Kubernetes}, rootfs.CRISocket()}
	}
	return distribution{*k.Record.Image(host.Facts.Arch), "unix:///run/containerd/containerd.sock"}
}

func (k *Kubeadm) endpoint() string { return fmt.Sprintf("%s:%d", config.APIHost, k.Cluster.APIPort) }

// initConfig is complete, as kubeadm would ask the internet and the default route for what is missing.
func (k *Kubeadm) initConfig(master *checker.Host, etcdArgs ...kubeadmapi.Arg) ([]byte, error) {
	init := k.Documents.Init
	init.DryRun = false
	init.LocalAPIEndpoint = kubeadmapi.APIEndpoint{AdvertiseAddress: master.IP.String(), BindPort: int32(k.Cluster.APIPort)}
	init.NodeRegistration = k.registration(init.NodeRegistration, master)
	if len(init.BootstrapTokens) == 0 {
		// kubeadm insists on making a token, and would leave it valid for a day.
		init.BootstrapTokens = []kubeadmapi.BootstrapToken{{Token: kube.NewJoinToken().Value(), TTL: &metav1.Duration{Duration: time.Second}}}
	}

	version := k.distribution(master).Version
	dialect := kubeadmapi.DialectOf(version)
	documents := make([][]byte, 4)
	failures := make([]error, 4)
	documents[0], failures[0] = dialect.Init(init)
	documents[1], failures[1] = dialect.Cluster(k.clusterConfig(master, etcdArgs), init.Timeouts)
	documents[2], failures[2] = k.kubeletConfig(version)
	documents[3], failures[3] = k.proxyConfig(version)
	return bytes.Join(documents, []byte("---\n")), errors.Join(failures...)
}

// clusterConfig names no master, so what is uploaded stays true whichever of them leave.
func (k *Kubeadm) clusterConfig(master *checker.Host, etcdArgs []kubeadmapi.Arg) kubeadmapi.ClusterConfiguration {
	image := k.distribution(master)
	cluster := k.Documents.Cluster
	cluster.KubernetesVersion = image.Version
	cluster.ControlPlaneEndpoint = k.endpoint()
	cluster.CertificatesDir = pki.Dir
	cluster.ImageRepository = cmp.Or(cluster.ImageRepository, image.Repository)
	cluster.Networking.PodSubnet = commaList(k.Cluster.PodSubnets)
	cluster.Networking.ServiceSubnet = commaList(k.Cluster.ServiceSubnets)
	cluster.DNS.ImageTag = cmp.Or(cluster.DNS.ImageTag, image.CoreDNSTag)
	cluster.DNS.Disabled, cluster.Proxy.Disabled = !k.runsDNS(), !k.runsProxy()
	names := append(slices.Concat(cluster.APIServer.CertSANs, k.Record.AltNames), "127.0.0.1", config.APIHost, k.Cluster.VIP.String())
	cluster.APIServer.CertSANs = slices.Compact(slices.Sorted(slices.Values(names)))
	if k.Documents.ExternalEtcd() {
		cluster.Etcd.Local = nil
	} else {
		local := *cmp.Or(cluster.Etcd.Local, &kubeadmapi.LocalEtcd{})
		local.ImageTag = cmp.Or(local.ImageTag, image.EtcdTag)
		local.DataDir = k.Documents.EtcdDataDir()
		local.ExtraArgs = withArgs(local.ExtraArgs, etcdArgs...)
		cluster.Etcd.Local = &local
	}
	return cluster
}

func (k *Kubeadm) joinConfig(worker *checker.Host) ([]byte, error) {
	join := k.Documents.Join
	join.DryRun, join.ControlPlane, join.CACertPath = false, nil, pki.Dir+"/ca.crt"
	join.NodeRegistration = k.registration(join.NodeRegistration, worker)
	// Discovery by token would poll every five seconds for a signature.
	join.Discovery = kubeadmapi.Discovery{File: &kubeadmapi.FileDiscovery{KubeConfigPath: discoveryPath}}
	// kubeadm's preflight fails on a second attempt. pkg/checker does its job.
	join.SkipPhases = append(slices.Clone(join.SkipPhases), "preflight")
	return kubeadmapi.DialectOf(k.distribution(worker).Version).Join(join)
}

func (k *Kubeadm) registration(options kubeadmapi.NodeRegistrationOptions, host *checker.Host) kubeadmapi.NodeRegistrationOptions {
	options.Name, options.CRISocket = host.Facts.NodeName(), k.distribution(host).criSocket
	options.Taints = Taints(k.Cluster, k.Documents, host.Host)
	forced := []kubeadmapi.Arg{{Name: "hostname-override", Value: options.Name}, {Name: "node-ip", Value: host.IP.String()}}
	if len(options.Taints) > 0 {
		// On a master kubeadm adds the taints later, by when a pod may have landed there.
		taints := make([]string, len(options.Taints))
		for i, taint := range options.Taints {
			taints[i] = taint.ToString()
		}
		forced = append(forced, kubeadmapi.Arg{Name: "register-with-taints", Value: strings.Join(taints, ",")})
	}
	options.KubeletExtraArgs = withArgs(options.KubeletExtraArgs, forced...)
	return options
}

// Taints are those with which a host joins.
func Taints(cluster *clusterfile.Cluster, documents kubeadmapi.Documents, host clusterfile.Host) []corev1.Taint {
	taints := documents.Join.NodeRegistration.Taints
	if host.Role == clusterfile.Master {
		taints = documents.Init.NodeRegistration.Taints
	}
	// Only kubeadm's own default is left to choose: a master takes pods if no worker can.
	if taints == nil {
		taints = []corev1.Taint{}
		if host.Role == clusterfile.Master && len(cluster.HostsWithRole(clusterfile.Node)) > 0 {
			taints = []corev1.Taint{{Key: kube.ControlPlaneKey, Effect: corev1.TaintEffectNoSchedule}}
		}
	}
	return kube.Marks{Taints: taints}.With(kube.MarksOf(host)).Taints
}

// withArgs replaces the user's values of the forced arguments.
func withArgs(args []kubeadmapi.Arg, forced ...kubeadmapi.Arg) []kubeadmapi.Arg {
	kept := slices.DeleteFunc(slices.Clone(args), func(arg kubeadmapi.Arg) bool {
		return slices.ContainsFunc(forced, func(f kubeadmapi.Arg) bool { return f.Name == arg.Name })
	})
	return append(kept, forced...)
}

func commaList(prefixes []netip.Prefix) string {
	words := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		words[i] = prefix.String()
	}
	return strings.Join(words, ",")
}
