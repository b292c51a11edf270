apiVersion: kubeadm.k8s.io/v1beta4
caCertPath: /etc/kubernetes/pki/ca.crt
discovery:
  file:
    kubeConfigPath: /var/lib/slipway/kubeadm/discovery.conf
kind: JoinConfiguration
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs:
  - name: hostname-override
    value: my-node
  - name: node-ip
    value: 192.168.0.21
  name: my-node
  taints: []
skipPhases:
- preflight
