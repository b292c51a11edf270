source common.sh
systemctl disable --now kubelet containerd
echo 0 >/proc/sys/net/ipv4/ip_forward
rm -rf /etc/systemd/system/{kubelet,containerd}.service /etc/{containerd,crictl.yaml,sysctl.d/rootfs.conf} /var/lib/kubelet \
	/usr/bin/{containerd,containerd-shim-runc-v2,runc,kubeadm,kubelet,kubectl,crictl}
