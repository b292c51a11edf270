apiVersion: kubeadm.k8s.io/v1beta3
bootstrapTokens:
- token: random.0000000000000000
  ttl: 1s
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: 192.168.0.11
  bindPort: 7443
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs:
    hostname-override: my-master
    node-ip: 192.168.0.11
    register-with-taints: dedicated=control:NoExecute
    v: "3"
  name: my-master
  taints:
  - effect: NoExecute
    key: dedicated
    value: control
skipPhases:
- addon/coredns
---
apiServer:
  certSANs:
  - 10.103.97.2
  - 127.0.0.1
  - api.example.com
  - apiserver.cluster.local
  extraArgs:
    audit-log-maxage: "7"
apiVersion: kubeadm.k8s.io/v1beta3
certificatesDir: /etc/kubernetes/pki
controlPlaneEndpoint: apiserver.cluster.local:7443
controllerManager: {}
etcd:
  local:
    dataDir: /data/etcd
    extraArgs:
      quota-backend-bytes: "4294967296"
imageRepository: mirror.example.com/k8s
kind: ClusterConfiguration
kubernetesVersion: v1.27.7
networking:
  dnsDomain: shop.internal
  podSubnet: 172.20.0.0/16
  serviceSubnet: 172.21.0.0/20
scheduler: {}
---
apiVersion: kubelet.config.k8s.io/v1beta1
cgroupDriver: cgroupfs
evictionHard:
  imagefs.available: 2Gi
  imagefs.inodesFree: 5%
  memory.available: 500Mi
  nodefs.available: 2Gi
  nodefs.inodesFree: 5%
failSwapOn: false
kind: KubeletConfiguration
maxPods: 250
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
ipvs:
  excludeCIDRs:
  - 10.103.97.2/32
  - 10.9.0.0/16
  scheduler: lc
kind: KubeProxyConfiguration
metricsBindAddress: 0.0.0.0
mode: ipvs
