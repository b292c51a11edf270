#!/usr/bin/env bash
# Prints the path of Debian's docker-registry, for the tests. It is unpacked, as installing it would start a service on this machine.
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=common.sh
source "$here/common.sh"

fill_registry() {
	cd "$scratch"
	apt-get download -qq docker-registry || { apt-get update -qq; apt-get download -qq docker-registry; }
	dpkg-deb --fsys-tarfile docker-registry_*.deb | tar -x -C "$1" --strip-components=3 ./usr/bin/docker-registry
}

open_cache lab-registry
part registry-debian
echo "$cache/parts/registry-debian/docker-registry"
