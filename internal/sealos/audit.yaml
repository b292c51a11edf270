apiServer:
  extraArgs:
    - {name: audit-policy-file, value: /etc/kubernetes/audit-policy.yml}
    - {name: audit-log-path, value: /var/log/kubernetes/audit.log}
    - {name: audit-log-format, value: json}
    - {name: audit-log-maxage, value: "7"}
    - {name: audit-log-maxbackup, value: "10"}
    - {name: audit-log-maxsize, value: "100"}
  extraVolumes:
    - {name: audit, hostPath: /etc/kubernetes/audit-policy.yml, mountPath: /etc/kubernetes/audit-policy.yml, readOnly: true, pathType: File}
    - {name: audit-log, hostPath: /var/log/kubernetes, mountPath: /var/log/kubernetes, pathType: DirectoryOrCreate}
