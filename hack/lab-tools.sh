#!/usr/bin/env bash
# Installs the Debian packages that a lab needs on this machine, and those given. Without root there is no lab, so it does nothing.
set -euo pipefail
[[ $(id -u) == 0 ]] || exit 0

missing=()
for package in mmdebstrap debian-archive-keyring iproute2 nftables "$@"; do
	[[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *' installed' ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0
# One unreachable third-party source fails the update, and does not matter here.
apt-get update -qq || true
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
