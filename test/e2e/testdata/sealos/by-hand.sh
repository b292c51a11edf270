# Lays a host out as sealos leaves it, with plain kubeadm. $1 is first, master or worker, and the rest is for kubeadm.
set -euo pipefail
first=10.77.0.11 vip=10.103.97.9 own=$(hostname -I | cut -d' ' -f1)
role=$1 && shift
cd /var/lib/sealos/data/e2e-adopt/rootfs
export registryData=/var/lib/registry SEALOS_SYS_CRI_ENDPOINT=/run/containerd/containerd.sock
echo "$first sealos.hub" >>/etc/hosts
(
	cd scripts
	if [[ $role == first ]]; then
		ln -s "${PWD%/*}/registry" $registryData
		bash registry.sh $registryData
		until (: </dev/tcp/$first/5000) 2>/dev/null; do sleep 0.1; done
	else
		rm -r ../registry
	fi
	bash runtime.sh sealos.hub 5000
	bash kubelet.sh
)
bash scripts/plugins.sh
mkdir -p /etc/cni/net.d /etc/kubernetes/manifests
echo '{"cniVersion": "1.0.0", "name": "by-hand", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
	"ipam": {"type": "host-local", "subnet": "100.64.'"${own##*.}"'.0/24"}}]}' >/etc/cni/net.d/10-by-hand.conflist

if [[ $role == worker ]]; then
	printf '%s apiserver.cluster.local\n%s lvscare.node.ip\n' $vip "$own" >>/etc/hosts
	# This stands in for lvscare, which needs IPVS: a static pod, and a rule that lasts as long as its manifest.
	manifest=/etc/kubernetes/manifests/kube-sealos-lvscare.yaml
	echo '{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "kube-sealos-lvscare", "namespace": "kube-system"}, "spec": {"hostNetwork": true,
		"containers": [{"name": "lvscare", "image": "registry.k8s.io/pause:3.10.1"}]}}' >$manifest
	ip route add $vip/32 via "$own" metric 50
	nft "add table ip lvscare; add chain ip lvscare output { type nat hook output priority -100; }; add rule ip lvscare output ip daddr $vip dnat to $first"
	systemd-run --quiet sh -c "while [ -e $manifest ]; do sleep 0.2; done; nft delete table ip lvscare"
else
	echo "$first apiserver.cluster.local" >>/etc/hosts
fi
kubeadm "$@" --ignore-preflight-errors=all
if [[ $role != worker ]]; then
	hosts=$(sed "s/^$first apiserver/$own apiserver/" /etc/hosts) && echo "$hosts" >/etc/hosts
	install -D -m 600 /etc/kubernetes/admin.conf /root/.kube/config
fi
