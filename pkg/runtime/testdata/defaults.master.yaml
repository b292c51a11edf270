apiVersion: kubeadm.k8s.io/v1beta4
bootstrapTokens:
- token: random.0000000000000000
  ttl: 1s
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: 192.168.0.11
  bindPort: 6443
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs:
  - name: hostname-override
    value: my-master
  - name: node-ip
    value: 192.168.0.11
  - name: register-with-taints
    value: node-role.kubernetes.io/control-plane:NoSchedule
  name: my-master
  taints:
  - effect: NoSchedule
    key: node-role.kubernetes.io/control-plane
---
apiServer:
  certSANs:
  - 10.103.97.2
  - 127.0.0.1
  - apiserver.cluster.local
apiVersion: kubeadm.k8s.io/v1beta4
certificatesDir: /etc/kubernetes/pki
controlPlaneEndpoint: apiserver.cluster.local:6443
dns:
  imageTag: v1.12.1
etcd:
  local:
    dataDir: /var/lib/etcd
    imageTag: 3.6.5-0
imageRepository: registry.k8s.io
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
networking:
  podSubnet: 10.128.0.0/11
  serviceSubnet: 10.96.0.0/22
---
apiVersion: kubelet.config.k8s.io/v1beta1
cgroupDriver: systemd
evictionHard:
  imagefs.available: 2Gi
  imagefs.inodesFree: 5%
  memory.available: 100Mi
  nodefs.available: 2Gi
  nodefs.inodesFree: 5%
failCgroupV1: false
failSwapOn: false
kind: KubeletConfiguration
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
ipvs:
  excludeCIDRs:
  - 10.103.97.2/32
kind: KubeProxyConfiguration
mode: nftables
