source common.sh
grep -q 'sandbox = ".*/pause:' ../etc/containerd.toml
! ss -ltnH | grep -E ':(505[0-4]|1025[0-9]) '
