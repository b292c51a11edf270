source common.sh
printf %s "${AWKWARD:-}" >/var/tmp/awkward
echo 1 >/proc/sys/net/ipv4/ip_forward
echo net.ipv4.ip_forward=1 >/etc/sysctl.d/rootfs.conf
# Time for the test to kill slipway while a hook runs.
sleep "${PAUSE:-0}"
unit kubelet '/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS' \
	EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
