# Runs after rootfs.sh in a VM's root file system: gives back the units that a real kernel needs, and makes it bootable.
systemctl --root=/ unmask \
	systemd-udevd.service systemd-udevd-control.socket systemd-udevd-kernel.socket systemd-udev-trigger.service \
	sys-kernel-config.mount sys-fs-fuse-connections.mount dev-hugepages.mount
rm /etc/systemd/journald.conf.d/lab.conf

# It has no default dependencies, so a shell can be had in a host whose boot or shutdown hangs.
cat >/etc/systemd/system/lab-guest.service <<UNIT
[Unit]
Description=Address and shell of a lab host
DefaultDependencies=no
IgnoreOnIsolate=yes
After=systemd-journald.socket
Before=sysinit.target
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart=$GUEST_COMMAND
TimeoutStartSec=infinity
Restart=always
RestartSec=2
KillMode=process
OOMPolicy=continue
TasksMax=infinity

[Install]
WantedBy=sysinit.target
UNIT
systemctl --root=/ enable lab-guest.service

mktirfs -o /boot/initrd -m no -M no --include-modules=virtio_pci,virtio_blk,virtio_net,virtio_console "$(ls /lib/modules)"
