package clusterfile_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestKubeadmDocumentsBecomeCanonicalV1beta4(t *testing.T) {
	c := parse(t, minimal+`---
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
NodeRegistration: {Taints: [], Name: "", CRISocket: /run/containerd/containerd.sock, KubeletExtraArgs: {v: 2}}
Patches: null
---
apiVersion: kubeadm.k8s.io/v1beta2
kind: ClusterConfiguration
APIServer:
  CertSANs: [a.example, a.example, 10.0.0.9]
  ExtraArgs: {profiling: no, feature-gates: "", audit-log-maxage: 07}
  TimeoutForControlPlane: 9m
Scheduler: {ExtraArgs: [{Name: vmodule, Value: a}, {Name: vmodule, Value: ""}]}
Etcd: {Local: {DataDir: /d}, External: {Endpoints: ["https://e:2379"], CAFile: ""}}
DNS: {Type: CoreDNS}
CIImageRepository: x
KubernetesVersion: v1.34.3
Networking: {PodSubnet: 10.9.0.0/16, DNSDomain: corp}
FeatureGates: {RootlessControlPlane: "Yes"}
---
kind: JoinConfiguration
Discovery: {Timeout: 7m, File: null}
---
kind: KubeletConfiguration
newer: {Flag: yes, count: 3, word: "3", none: null}
MaxPods: "200"
failSwapOn: off
resolvConf: ""
staticPodPath: ""
evictionHard: {nodefs.available: 0}
logging: {flushFrequency: 5000000000, options: {json: {infoBufferSize: 0}}}
---
kind: KubeProxyConfiguration
clientConnection: {QPS: "2.5"}
conntrack: {maxPerCore: 0}
`)
	const want = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration:
  taints: []
  kubeletExtraArgs:
    - name: "v"
      value: "2"
timeouts:
  controlPlaneComponentHealthCheck: "9m"
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
etcd:
  external:
    endpoints:
      - https://e:2379
networking:
  dnsDomain: corp
apiServer:
  extraArgs:
    - name: audit-log-maxage
      value: "07"
    - name: profiling
      value: "no"
  certSANs:
    - a.example
    - 10.0.0.9
scheduler:
  extraArgs:
    - name: vmodule
      value: "a"
    - name: vmodule
featureGates:
  RootlessControlPlane: true
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
timeouts:
  controlPlaneComponentHealthCheck: "9m"
  discovery: "7m"
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 200
resolvConf: ""
evictionHard:
  nodefs.available: "0"
failSwapOn: false
logging:
  flushFrequency: 5000000000
  options:
    json:
      infoBufferSize: "0"
newer:
  Flag: yes
  count: 3
  word: "3"
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection:
  qps: 2.5
conntrack:
  maxPerCore: 0
`
	k := c.Kubeadm
	if diff := cmp.Diff(want, string(k.Init)+string(k.Cluster)+string(k.Join)+string(k.Kubelet)+string(k.KubeProxy)); diff != "" {
		t.Error(diff)
	}
	checkPrefixes(t, c.Warnings, `f:31: unknown field "newer"`)
	checkRoundTrip(t, c)
}
