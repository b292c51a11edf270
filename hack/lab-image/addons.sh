#!/usr/bin/env bash
# Fills a cached directory for `slipway image addon NAME --from DIR` and prints its path. It has upstream's
# manifest.yaml, and in images/ every image that the manifest names. Needs only the Go module proxy and apt.
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# shellcheck source=common.sh
source "$here/common.sh"
# shellcheck source=debian.sh
source "$here/debian.sh"
# shellcheck source=postgresql.sh
source "$here/postgresql.sh"

# pack_image ROOT NAME CONFIG FILE writes a one-layer image in the format of `docker save`.
pack_image() {
	local archive
	archive=$(mktemp -dp "$scratch")
	mkdir -p "${4%/*}"
	reproducible_tar -C "$1" -cf "$archive/layer.tar" .
	cat >"$archive/config.json" <<-EOF
		{"os": "linux", "architecture": "$(go env GOHOSTARCH)", "config": $3,
		 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$archive/layer.tar" | cut -c1-64)"]}}
	EOF
	echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$2\"], \"Layers\": [\"layer.tar\"]}]" >"$archive/manifest.json"
	reproducible_tar -C "$archive" -cf "$4" manifest.json config.json layer.tar
}

# busybox_root prints a directory that holds the files of the lab's busybox image.
busybox_root() {
	pack_busybox "$scratch/busybox.tar"
	echo "$scratch/busybox"
}

# source_of MODULE prints the directory of its source at $version.
source_of() {
	cd "$scratch"
	go mod download "$1@$version"
	go list -m -f '{{.Dir}}' "$1@$version"
}

# The provisioner is added to a copy of the tools' module, whose client-go build.sh has already compiled.
fill_provisioner() {
	local module=github.com/rancher/local-path-provisioner root=$scratch/provisioner
	say "compiling local-path-provisioner $version"
	install -m 644 "$(source_of $module)/deploy/local-path-storage.yaml" "$1/manifest.yaml"
	mkdir "$scratch/module" && cd "$scratch/module"
	cp "$here"/tools/go.{mod,sum} .
	# It asks for these later versions without needing them, and all of client-go would be compiled again.
	go mod edit -require "$module@$version" -exclude github.com/go-openapi/jsonreference@v0.21.0 -exclude github.com/mailru/easyjson@v0.9.0
	go_build "$root/usr/bin" "-X main.VERSION=$version" -mod=mod $module
	pack_image "$root" "docker.io/rancher/local-path-provisioner:$version" \
		'{"Env": ["PATH=/usr/bin"], "Cmd": ["local-path-provisioner"]}' "$1/images/local-path-provisioner.tar"
}

fill_helper() {
	pack_image "$(busybox_root)" docker.io/library/busybox:latest '{"Env": ["PATH=/bin"], "Cmd": ["sh"]}' "$1/images/busybox.tar"
}

# The operator looks for operator/manager_ARCH below its working directory, to hand to the databases' pods.
fill_manager() {
	local root=$scratch/manager upstream program
	program=operator/manager_$(go env GOHOSTARCH)
	say "compiling CloudNativePG $version (several minutes, once)"
	upstream=$(source_of github.com/cloudnative-pg/cloudnative-pg)
	cd "$upstream"
	install -m 644 "releases/cnpg-${version#v}.yaml" "$1/manifest.yaml"
	go_build "$root" "" ./cmd/manager
	mkdir "$root/operator"
	mv "$root/manager" "$root/$program"
	ln -s "$program" "$root/manager"
	pack_image "$root" "ghcr.io/cloudnative-pg/cloudnative-pg:${version#v}" \
		'{"User": "65532:65532", "WorkingDir": "/", "Entrypoint": ["/manager"]}' "$1/images/cloudnative-pg.tar"
}

# pinned KIND FILE... names a part after the code that makes it and the files that it is made of.
pinned() {
	echo "$1-$({ echo "$version" && declare -f "fill_$1" go_build pack_image pack_busybox && cat /dev/null "${@:2}"; } | pins)"
}

case ${1:-} in
local-path)
	version=v0.0.37
	open_cache lab-addons/local-path
	install_debian_packages
	assemble $version "$(pinned provisioner "$here/tools/go.mod")" "$(pinned helper "$(type -P busybox)")"
	;;
cloudnative-pg)
	version=v1.30.2
	open_cache lab-addons/cloudnative-pg
	install_debian_packages
	assemble $version "$(pinned manager)" "$(pinned postgresql "$here/postgresql.sh" "$(type -P busybox)")"
	;;
*) die "usage: addons.sh local-path|cloudnative-pg, not '${1:-}'" ;;
esac
