# Prints what is on a host's disks, and what another Ceph cluster left in Rook's directory. It changes nothing.
# Arguments: the directory, this cluster's fsid or nothing, and the devices.
set -eu
dir=$1 fsid=$2
shift 2

uuid='[0-9a-f-]\{36\}'
# BlueStore's label also holds the OSD's key, so only the two ids leave the host.
label() {
	text=$(head -c 4096 "$1" | tr -c '[:alnum:]_$-' ' ')
	osd=$(echo "$text" | sed -n "s/^bluestore block device \($uuid\) .*/\1/p")
	[ -z "$osd" ] || echo "osd $osd $(echo "$text" | sed -n "s/.*ceph_fsid[$] *\($uuid\).*/\1/p")"
}

for device; do
	echo "disk $device"
	if [ ! -e "$device" ]; then
		echo "fault does not exist"
		continue
	elif [ ! -b "$device" ]; then
		echo "fault is no block device"
		continue
	fi
	real=$(readlink -f "$device")
	echo "real $real"
	if ! signatures=$(wipefs --no-act --noheadings --output TYPE "$real") || ! family=$(lsblk -nrpbo NAME,TYPE,SIZE,RO,MOUNTPOINT "$real"); then
		echo "fault cannot be read"
		continue
	fi
	for signature in $signatures; do echo "signature $signature"; done
	echo "$family" | sed 's/^/member /'
	label "$real"
	for volume in $(echo "$family" | sed -n '2,$s/ \(lvm\|crypt\) .*//p'); do label "$volume"; done
done

for path in "$dir"/mon-*; do
	# A monitor's store has the fsid as text.
	[ ! -d "$path/data/store.db" ] || { [ -n "$fsid" ] && grep -rqsF "$fsid" "$path/data/store.db"; } || echo "stale $path"
done
for path in "$dir"/*/*.config; do
	[ ! -f "$path" ] || { [ -n "$fsid" ] && grep -qF "$fsid" "$path"; } || echo "stale $path"
done
