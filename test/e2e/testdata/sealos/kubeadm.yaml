apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: abcdef.0123456789abcdef}]
certificateKey: "0000000000000000000000000000000000000000000000000000000000000000"
localAPIEndpoint: {advertiseAddress: 10.77.0.11}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
controlPlaneEndpoint: apiserver.cluster.local:6443
networking: {podSubnet: 100.64.0.0/10, serviceSubnet: 10.96.4.0/22}
apiServer:
  certSANs: [127.0.0.1, apiserver.cluster.local, 10.103.97.9, 10.77.0.11, 10.77.0.12]
  extraArgs: [{name: event-ttl, value: 5h}]
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
failSwapOn: false
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
