# shellcheck shell=bash disable=SC2154 # Sourced by build.sh, which sets here, version and scratch.
# The Kubernetes programs and the CNI plugins.

kubernetes_programs=(kubeadm kubelet kubectl kube-apiserver kube-controller-manager kube-scheduler kube-proxy)

fill_kubernetes() {
	local prefix=$scratch/conda v=${version#v}
	if command -v micromamba >/dev/null &&
		micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge \
			"kubernetes-server==$v" "kubernetes-node==$v" "kubernetes-client==$v" cni-plugins; then
		say "taking Kubernetes $version and the CNI plugins from conda-forge"
		cp "${kubernetes_programs[@]/#/$prefix/bin/}" "$prefix"/lib/cni/{bridge,host-local,portmap,loopback} "$1"
	else
		say "compiling Kubernetes $version and the CNI plugins from Go modules (slow, once)"
		compile_kubernetes "$1"
		cd "$here/tools" || exit
		go_build "$1" "" github.com/containernetworking/plugins/plugins/{main/bridge,main/loopback,ipam/host-local,meta/portmap}
	fi
}

# The go.mod of Kubernetes pins every dependency, but points its own libraries at directories that the module
# does not contain. Each is published as v0.MINOR.PATCH.
compile_kubernetes() {
	local minor=${version#v1.} upstream package ldflags=
	mkdir "$scratch/module" && cd "$scratch/module" || exit
	upstream=$(go list -m -f '{{.GoMod}}' "k8s.io/kubernetes@$version")
	{
		echo "module kubernetes"
		grep -E '^(go|godebug) [^(]' "$upstream"
		echo "require k8s.io/kubernetes $version"
		sed -nE "s|.*=> \./staging/src/(k8s.io/[a-z0-9-]+).*|replace \1 => \1 v0.$minor|p" "$upstream"
	} >go.mod
	for package in k8s.io/component-base/version k8s.io/client-go/pkg/version; do
		ldflags+=" -X $package.gitVersion=$version -X $package.gitMajor=1 -X $package.gitMinor=${minor%.*}"
		ldflags+=" -X $package.gitCommit=unknown -X $package.gitTreeState=clean"
	done
	go_build "$1" "$ldflags" -mod=mod "${kubernetes_programs[@]/#/k8s.io/kubernetes/cmd/}"
}
