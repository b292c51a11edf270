apiVersion: kubeadm.k8s.io/v1beta4
caCertPath: /etc/kubernetes/pki/ca.crt
discovery:
  file:
    kubeConfigPath: /var/lib/slipway/kubeadm/discovery.conf
kind: JoinConfiguration
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs:
  - name: v
    value: "4"
  - name: hostname-override
    value: my-node
  - name: node-ip
    value: 192.168.0.21
  - name: register-with-taints
    value: spot:PreferNoSchedule,gpu=a100:NoSchedule
  name: my-node
  taints:
  - effect: PreferNoSchedule
    key: spot
  - effect: NoSchedule
    key: gpu
    value: a100
skipPhases:
- preflight
timeouts:
  tlsBootstrap: 9m0s
