# Prints one "key value" line for each fact. It changes nothing, and needs only POSIX tools.
say() { printf '%s %s\n' "$1" "$2"; }
have() { command -v "$1" >/dev/null 2>&1; }
filled() { ls -A "$1" 2>/dev/null | grep -qvx lost+found; }
json() { [ ! -s "$2" ] || say "$1" "$(tr -d '\n' <"$2")"; }
agent=$1 host_record=$2 cluster_record=$3 agent_config=$4 etcd_dir=$5

say uid "$(id -u)"
say hostname "$(uname -n)"
say arch "$(uname -m)"
say kernel "$(uname -r)"
say machine-id "$(cat /etc/machine-id 2>/dev/null)"
say cpus "$(grep -c ^processor /proc/cpuinfo)"
sed -n 's/^MemTotal: *\([0-9]*\).*/memory-kib \1/p; s/^CapBnd:[[:space:]]*/capabilities /p' /proc/meminfo /proc/self/status
df -Pk /var/lib | sed -n 's/.* \([0-9][0-9]*\)  *[0-9-][0-9]*%\{0,1\}  *\/.*/disk-free-kib \1/p'
[ -e /sys/fs/cgroup/cgroup.controllers ] || say cgroup-v1 yes
conntrack=/proc/sys/net/netfilter/nf_conntrack_max
[ ! -e $conntrack ] || [ -w $conntrack ] || say conntrack-fixed yes
{ [ -e /proc/net/ip_vs ] || modinfo ip_vs; } >/dev/null 2>&1 && say ipvs yes
for program in ip flock timeout; do have $program || say missing $program; done

ip -o addr show 2>/dev/null | while read -r _ link family prefix _; do [ "${family%6}" != inet ] || say address "$link $prefix"; done
{ ip -o -4 route show; ip -o -6 route show; } 2>/dev/null | sed -n 's/^\([0-9a-f:./]*\)\( .*\)\{0,1\} dev \([^ ]*\).*/route \3 \1/p'
cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | sed -n 's/^ *[0-9]*: [0-9A-F]*:\([0-9A-F]*\) [0-9A-F:]* 0A .*/port \1/p'

if [ -d /run/systemd/system ]; then
	say systemd yes
	systemctl list-units --state=active --plain --no-legend containerd.service kubelet.service slipway-agent.service |
		while read -r unit _; do say active "$unit"; done
fi

for program in dockerd containerd crio kubelet k3s k0s rke2; do
	! have $program || say software "$(command -v $program)"
done
for path in /run/docker.sock /run/containerd/containerd.sock /snap/microk8s /snap/docker /etc/kubernetes/kubelet.conf /etc/kubernetes/admin.conf; do
	[ ! -e $path ] || say software $path
done
for dir in /etc/kubernetes/manifests /var/lib/kubelet /var/lib/containerd "$etcd_dir"; do
	! filled "$dir" || say data "$dir"
done

for rootfs in /var/lib/sealos/data/*/rootfs; do
	[ -d "$rootfs" ] && [ -e /etc/kubernetes/kubelet.conf ] || continue
	name=${rootfs%/rootfs}
	say sealos "${name##*/}"
	[ ! -d "$rootfs/registry/docker" ] || [ ! -e /etc/systemd/system/registry.service ] || say sealos-registry yes
done

if [ -e "$host_record" ]; then
	if record=$("$agent" inspect 2>/dev/null); then say host-record "$record"; say agent-runs yes; else json host-record "$host_record"; fi
	# A tag that Slipway published leads to a link, or on an adopted host to a manifest that it holds too.
	find /var/lib/sealos/data/*/rootfs/registry/docker/registry/v2/repositories -path '*/_manifests/tags/*/current/link' 2>/dev/null | while read -r link; do
		hex=$(cut -d: -f2 "$link") name=${link#*/v2/repositories/}
		[ -L "${link%%/v2/repositories/*}/v2/blobs/sha256/${hex%"${hex#??}"}/$hex/data" ] || [ -e "${host_record%/*}/blobs/sha256-$hex" ] ||
			{ tag=${name%/current/link}; say pushed "${name%/_manifests/*}:${tag##*/}"; }
	done
	json cluster-record "$cluster_record"
	json agent-config "$agent_config"
fi
say clock "$(date +%s.%N)"
