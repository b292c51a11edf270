#!/usr/bin/env bash
# Fills a cached directory for `slipway image kubernetes VERSION --from DIR` and prints its path.
# Needs no container registry and no release download: only conda-forge, the Go module proxy and apt.
version=${1:-v1.34.3}
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# shellcheck source=common.sh
source "$here/common.sh"
# shellcheck source=kubernetes.sh
source "$here/kubernetes.sh"
# shellcheck source=debian.sh
source "$here/debian.sh"

fill_tools() {
	local containerd=github.com/containerd/containerd/v2 crictl=sigs.k8s.io/cri-tools
	say "compiling etcd, containerd, CoreDNS and crictl (several minutes, once)"
	cd "$here/tools"
	go_build "$1" "-X $crictl/pkg/version.Version=$(go list -m -f '{{.Version}}' $crictl)" \
		./etcd ./coredns ./pause $containerd/cmd/{containerd,containerd-shim-runc-v2,ctr} $crictl/cmd/crictl
}

[[ $version =~ ^v1\.[0-9]+\.[0-9]+$ ]] || die "usage: build.sh [vX.Y.Z], not '$version'"
open_cache lab-image
install_debian_packages
flags=$(declare -f go_build)
tools=tools-$({ echo "$flags" && declare -f fill_tools && cat "$here"/tools/go.{mod,sum} "$here"/tools/*/*.go; } | pins)
debian=debian-$({ cat "$here/debian.sh" && debian_files | xargs cat; } | pins)
kubernetes=kubernetes-$version-$({ echo "$flags" && cat "$here"/{kubernetes.sh,tools/go.mod}; } | pins)
assemble "$version" "$debian" "$kubernetes" "$tools"
