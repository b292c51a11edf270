#!/usr/bin/env bash
# Fills a cached directory for `slipway image kubernetes VERSION --from DIR` and prints its path.
# Needs no container registry and no release download: only conda-forge, the Go module proxy and apt.
set -euo pipefail
shopt -s inherit_errexit
umask 022

version=${1:-v1.34.3}
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/slipway/lab-image
PATH=$PATH:/usr/sbin:/sbin

say() { echo "lab-image: $*" >&2; }
die() { say "$@" && exit 2; }

# shellcheck source=kubernetes.sh
source "$here/kubernetes.sh"
# shellcheck source=debian.sh
source "$here/debian.sh"

# go_build OUT LDFLAGS PACKAGE... writes static, stripped programs.
go_build() {
	GOWORK=off CGO_ENABLED=0 GOOS=linux go build -trimpath -buildvcs=false -gcflags=all=-dwarf=false \
		-tags=no_btrfs,no_devmapper,no_zfs -ldflags="-s -w $2" -o "$1/" "${@:3}"
}

fill_tools() {
	local containerd=github.com/containerd/containerd/v2 crictl=sigs.k8s.io/cri-tools
	say "compiling etcd, containerd, CoreDNS and crictl (several minutes, once)"
	cd "$here/tools"
	go_build "$1" "-X $crictl/pkg/version.Version=$(go list -m -f '{{.Version}}' $crictl)" \
		./etcd ./coredns ./pause $containerd/cmd/{containerd,containerd-shim-runc-v2,ctr} $crictl/cmd/crictl
}

# pins prints a short hash of its input.
pins() { sha256sum | cut -c1-12; }

# part NAME FUNCTION has FUNCTION fill $cache/parts/NAME unless it exists. Only a finished part gets its name.
part() {
	[[ -d $cache/parts/$1 ]] && return
	mkdir "$scratch/$1"
	("$2" "$scratch/$1") >&2
	mv "$scratch/$1" "$cache/parts/$1"
}

[[ $version =~ ^v1\.[0-9]+\.[0-9]+$ ]] || die "usage: build.sh [vX.Y.Z], not '$version'"
[[ $(uname -s) == Linux ]] || die "the lab image is built on Linux"

mkdir -p "$cache/parts"
exec 9>"$cache/lock"
flock -n 9 || { say "waiting for another build" && flock 9; }
scratch=$cache/scratch
rm -rf "$scratch" && mkdir "$scratch"
trap 'rm -rf "$scratch"' EXIT

install_debian_packages
flags=$(declare -f go_build)
tools=tools-$({ echo "$flags" && declare -f fill_tools && cat "$here"/tools/go.{mod,sum} "$here"/tools/*/*.go; } | pins)
debian=debian-$({ cat "$here/debian.sh" && debian_files | xargs cat; } | pins)
kubernetes=kubernetes-$version-$({ echo "$flags" && cat "$here"/{kubernetes.sh,tools/go.mod}; } | pins)
parts=("$debian" "$kubernetes" "$tools")

dir=$cache/$version
if [[ ! -f $dir/.parts || $(<"$dir/.parts") != "${parts[*]}" ]]; then
	part "$debian" fill_debian
	part "$kubernetes" fill_kubernetes
	part "$tools" fill_tools
	mkdir "$scratch/new"
	for name in "${parts[@]}"; do cp -al "$cache/parts/$name/." "$scratch/new"; done
	echo "${parts[*]}" >"$scratch/new/.parts"
	[[ ! -e $dir ]] || mv "$dir" "$scratch/old"
	mv "$scratch/new" "$dir"
	for path in "$cache"/parts/*; do
		grep -qwF "${path##*/}" "$cache"/v*/.parts || mv "$path" "$scratch"
	done
fi
echo "$dir"
