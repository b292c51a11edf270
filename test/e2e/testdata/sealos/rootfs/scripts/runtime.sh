source common.sh
install ../cri/{containerd,containerd-shim-runc-v2,runc} ../bin/* /usr/bin
install -D ../etc/containerd.toml /etc/containerd/config.toml
for registry in "$1:$2" registry.k8s.io; do
	install -D ../etc/hosts.toml "/etc/containerd/certs.d/$registry/hosts.toml"
done
echo "runtime-endpoint: unix://$SEALOS_SYS_CRI_ENDPOINT" >/etc/crictl.yaml
unit containerd /usr/bin/containerd Type=notify
systemctl start containerd
crictl pull "$1:$2/pause:3.10.1"
