apiVersion: apps.sealos.io/v1beta1
kind: Cluster
metadata: {name: e2e-adopt}
spec:
  image: [test/rootfs:v1.33.4, test/rootfs:v1.34.3, test/plugins:v1, test/shop:v1]
status:
  phase: ClusterSuccess
  mounts:
    - imageName: test/rootfs:v1.34.3
      type: rootfs
      labels:
        version: v1.34.3
        vip: $defaultVIP
        init: runtime.sh $registryDomain $registryPort && bash kubelet.sh
        init-registry: registry.sh $registryData
      env:
        defaultVIP: 10.103.97.9
        registryDomain: sealos.hub
        registryPort: "5000"
        registryUsername: admin
        registryPassword: passw0rd
        registryData: /var/lib/registry
        SEALOS_SYS_CRI_ENDPOINT: /run/containerd/containerd.sock
    - {imageName: "test/plugins:v1", type: patch, cmd: [bash scripts/plugins.sh]}
    - {imageName: "test/shop:v1", type: application, cmd: [exit 1]}
