#!/usr/bin/env bash
# Usage: demo.sh vX.Y.Z
# Builds a cluster of three masters and two workers in a lab, and leaves it running.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
file=bin/Clusterfile.demo
cat >$file <<END
apiVersion: apps.sealos.io/v1beta1
kind: Cluster
metadata:
  name: demo
spec:
  image:
    - kubernetes:$1
  ssh:
    passwd: demo
  hosts:
    - ips: [10.77.0.11, 10.77.0.12, 10.77.0.13]
      roles: [master]
    - ips: [10.77.0.21, 10.77.0.22]
      roles: [node]
END

bin/slipway lab up -f $file
bin/slipway lab exec -c demo -- bin/slipway apply -f $file
echo
bin/slipway lab shell -c demo 10.77.0.11 -- kubectl get nodes
cat <<END

The cluster is running in the lab "demo". Its Clusterfile is $file.

  Use it:     bin/slipway lab shell -c demo 10.77.0.11 -- kubectl get pods -A
  Check it:   bin/slipway lab exec -c demo -- bin/slipway status -c demo
  Remove it:  bin/slipway lab down -c demo
END
