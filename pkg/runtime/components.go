package runtime

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
	proxy "k8s.io/kube-proxy/config/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/kubeadmapi"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// With failSwapOn off, a host keeps its swap and pods use none of it. The disk limits are sizes
// because upstream's percentages evict pods from a large data disk that has plenty free.
const kubeletDefaults = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
failSwapOn: false
evictionHard:
  memory.available: 100Mi
  nodefs.available: 2Gi
  nodefs.inodesFree: 5%
  imagefs.available: 2Gi
  imagefs.inodesFree: 5%
`

const proxyDefaults = `
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
`

// kube-proxy exits if it cannot set these, as on a host that shares its kernel.
const conntrackUntouched = `conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}`

// nftablesKernel is the oldest on which kube-proxy runs in nftables mode.
var nftablesKernel = version.MajorMinor(5, 13)

// isBefore takes a version that cannot be read for a current one.
func isBefore(kubernetes string, minor uint) bool {
	release, err := version.ParseGeneric(kubernetes)
	return err == nil && release.LessThan(version.MajorMinor(1, minor))
}

func (k *Kubeadm) kubeletConfig(kubernetes string) ([]byte, error) {
	defaults := []byte(kubeletDefaults)
	if !isBefore(kubernetes, 31) {
		defaults = append(defaults, "failCgroupV1: false\n"...)
	}
	if k.Record.SealosImages.HasRootfs() {
		// The runtime is the image's, so the user may know better.
		return kubeadmapi.Overlay(defaults, []byte("cgroupDriver: systemd"), k.Cluster.Kubeadm.Kubelet)
	}
	// containerd is set up for systemd's cgroups, and the two must agree.
	return kubeadmapi.Overlay(defaults, k.Cluster.Kubeadm.Kubelet, []byte("cgroupDriver: systemd"))
}

// proxyMode is sealos's choice under its images, as long as kube-proxy has it. Empty is kube-proxy's own, iptables.
func (k *Kubeadm) proxyMode(kubernetes string) string {
	lacksIPVS := func(facts *checker.Facts) bool { return !facts.IPVS }
	switch {
	case k.Record.SealosImages.HasRootfs() && isBefore(kubernetes, 35) && !slices.ContainsFunc(k.Kernels, lacksIPVS):
		return "ipvs"
	case !isBefore(kubernetes, 31) && !slices.ContainsFunc(k.Kernels, lacksNftablesProxy):
		return "nftables"
	default:
		return ""
	}
}

func (k *Kubeadm) proxyConfig(kubernetes string) ([]byte, error) {
	layers := [][]byte{[]byte(proxyDefaults)}
	if mode := k.proxyMode(kubernetes); mode != "" {
		layers = append(layers, []byte("mode: "+mode))
	}
	if k.Record.SealosImages.HasRootfs() {
		layers = append(layers, []byte("metricsBindAddress: 0.0.0.0"))
	}
	if slices.ContainsFunc(k.Kernels, func(facts *checker.Facts) bool { return facts.ConntrackFixed }) {
		layers = append(layers, []byte(conntrackUntouched))
	}

	// In ipvs mode kube-proxy deletes every IPVS service that it does not know, unless told not to.
	var user proxy.KubeProxyConfiguration
	if err := yaml.Unmarshal(k.Cluster.Kubeadm.KubeProxy, &user); err != nil {
		return nil, err
	}
	excluded := slices.Concat(user.IPVS.ExcludeCIDRs, []string{netip.PrefixFrom(k.Cluster.VIP, k.Cluster.VIP.BitLen()).String()})
	list, err := json.Marshal(slices.Compact(slices.Sorted(slices.Values(excluded))))
	if err != nil {
		return nil, err
	}
	return kubeadmapi.Overlay(append(layers, k.Cluster.Kubeadm.KubeProxy, fmt.Appendf(nil, "ipvs: {excludeCIDRs: %s}", list))...)
}

func lacksNftablesProxy(facts *checker.Facts) bool {
	kernel, err := version.ParseGeneric(facts.Kernel)
	return err != nil || kernel.LessThan(nftablesKernel)
}
