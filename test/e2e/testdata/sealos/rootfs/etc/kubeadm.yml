apiVersion: kubeadm.k8s.io/v1beta2
kind: ClusterConfiguration
networking: {serviceSubnet: 10.97.0.0/22}
apiServer:
  extraArgs: {event-ttl: 2h, max-requests-inflight: "300"}
