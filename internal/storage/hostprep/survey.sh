# Answers questions of the form KIND:NAME with "key value" lines. It changes nothing.
have() { command -v "$1" >/dev/null 2>&1; }
dpkg_state() { dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null; }
kernel=$(uname -r)

manager=
for program in zypper dnf apt-get; do ! have $program || manager=$program; done
echo "manager $manager"

# Ubuntu and Red Hat keep some of a kernel's modules in a package that small images leave out.
if [ -d "/lib/modules/$kernel" ]; then
	case $manager in
	apt-get) ! grep -qi ubuntu /etc/os-release || [ "$(dpkg_state "linux-modules-extra-$kernel")" = installed ] || echo "more-modules linux-modules-extra-$kernel" ;;
	dnf) ! rpm -q --quiet "kernel-core-$kernel" || rpm -q --quiet "kernel-modules-$kernel" || echo "more-modules kernel-modules-$kernel" ;;
	esac
fi

for question; do
	name=${question#*:}
	case $question in
	program:*) have "$name" || echo "missing $name" ;;
	deb:*) case $(dpkg_state "$name") in half-* | unpacked) echo "unfinished $name" ;; esac ;;
	module:*)
		[ ! -d "/sys/module/$name" ] || continue
		# A dry run prints nothing for a module that is built in.
		if ! steps=$(modprobe -nv "$name" 2>/dev/null); then echo "unknown $name"; elif [ -n "$steps" ]; then echo "unloaded $name"; fi
		;;
	file:*) [ ! -e "$name" ] || echo "file $(sha256sum <"$name" | cut -c-64) $name" ;;
	unit:*) { systemctl -q is-enabled "$name" && systemctl -q is-active "$name"; } 2>/dev/null || echo "stopped $name" ;;
	esac
done
