# Installs packages: MANAGER PACKAGE... Its output is held back, so that a lost connection cannot stop it half-way.
manager=$1
shift
patience=180
deadline=$(($(date +%s) + patience))

# apt can be told to wait for only one of its three locks.
apt_get() {
	until said=$(apt-get -q -y -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold "$@" 2>&1); do
		case $said in *"Could not get lock"*) [ "$(date +%s)" -gt $deadline ] || { sleep 1; continue; } ;; esac
		printf '%s\n' "$said"
		return 1
	done
}

install_with_apt() {
	# needrestart would restart containerd and whatever else uses an updated library.
	export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
	# After a power cut, apt does nothing until dpkg has finished.
	[ -z "$(ls -A /var/lib/dpkg/updates)" ] || dpkg --force-confdef --force-confold --configure -a
	# One broken source does not keep the others from serving.
	apt_get update
	apt_get install --no-install-recommends --no-remove "$@"
}

case $manager in
apt-get) output=$(install_with_apt "$@" 2>&1) ;;
dnf) output=$(dnf -y --setopt=install_weak_deps=False --setopt=exit_on_lock=False install "$@" 2>&1) ;;
zypper) output=$(ZYPP_LOCK_TIMEOUT=$patience zypper --non-interactive install --no-recommends "$@" 2>&1) ;;
esac
status=$?
printf '%s\n' "$output"
exit $status
