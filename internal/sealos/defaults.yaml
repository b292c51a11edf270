# What clusters from sealos have, and monitoring charts written for them expect.
apiServer:
  extraArgs:
    - {name: enable-aggregator-routing, value: "true"}
controllerManager:
  extraArgs:
    - {name: bind-address, value: 0.0.0.0}
    - {name: cluster-signing-duration, value: 876000h}
scheduler:
  extraArgs:
    - {name: bind-address, value: 0.0.0.0}
etcd:
  local:
    extraArgs:
      - {name: listen-metrics-urls, value: "http://0.0.0.0:2381"}
caCertificateValidityPeriod: 876000h
certificateValidityPeriod: 876000h
