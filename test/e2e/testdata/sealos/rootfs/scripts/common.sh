set -euo pipefail

# Each script adds a line, so that the test sees how often it ran.
echo "${0##*/}" >>/var/tmp/image-scripts

unit() {
	printf '[Service]\nExecStart=%s\nRestart=always\nKillMode=process\nDelegate=yes\n%s\n[Install]\nWantedBy=multi-user.target\n' "$2" "${3:-}" >"/etc/systemd/system/$1.service"
	systemctl enable "$1"
}
