apiVersion: kubeadm.k8s.io/v1beta3
caCertPath: /etc/kubernetes/pki/ca.crt
discovery:
  file:
    kubeConfigPath: /var/lib/slipway/kubeadm/discovery.conf
kind: JoinConfiguration
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs:
    hostname-override: my-node
    node-ip: 192.168.0.21
    register-with-taints: spot:PreferNoSchedule,gpu=a100:NoSchedule
    v: "4"
  name: my-node
  taints:
  - effect: PreferNoSchedule
    key: spot
  - effect: NoSchedule
    key: gpu
    value: a100
skipPhases:
- preflight
