# Makes a device blank if it is this OSD of this cluster. Arguments: the device, the OSD's UUID, the fsid.
set -eu
[ -n "$2" ] && [ -n "$3" ] && head -c 4096 "$1" | tr -c '[:alnum:]_$-' ' ' | grep -q "^bluestore block device $2 .*ceph_fsid[$] *$3" || {
	echo "$1 is not OSD $2 of this cluster" >&2
	exit 1
}
size=$(blockdev --getsize64 "$1")
# Ceph keeps copies of the label at these offsets. The first goes last, as it is the proof that a next run needs.
for gib in 1000 100 10 1; do
	[ $((gib * 1073741824 + 4096)) -gt "$size" ] || dd if=/dev/zero of="$1" bs=4096 seek=$((gib * 262144)) count=1 conv=notrunc,fsync status=none
done
dd if=/dev/zero of="$1" bs=1M count=1 conv=notrunc,fsync status=none
