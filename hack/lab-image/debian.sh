# shellcheck shell=bash disable=SC2154 # Sourced by build.sh, which sets scratch.
# What comes from this machine's Debian packages: runc, kube-proxy's helpers with their libraries, and busybox.

install_debian_packages() {
	local pair missing=()
	for pair in runc:runc nft:nftables conntrack:conntrack busybox:busybox-static; do
		type -P "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
	done
	((${#missing[@]})) || return 0
	if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
		die "first run: sudo apt-get install ${missing[*]}"
	fi
	say "installing ${missing[*]}"
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
	"${apt[@]}" update >&2
	"${apt[@]}" install --no-install-recommends --no-remove "${missing[@]}" >&2
}

# libraries PROGRAM... prints the loader and shared libraries that the programs need. ldd fails on a static one.
libraries() {
	local program
	for program; do
		ldd "$(type -P "$program")" 2>/dev/null | grep -o '/[^ ]*' || true
	done | sort -u
}

debian_files() {
	type -P runc nft conntrack busybox
	libraries nft conntrack busybox
}

fill_debian() {
	mkdir "$1/lib" "$1/images"
	type -P runc nft conntrack | xargs cp -L -t "$1"
	libraries nft conntrack | xargs cp -L -t "$1/lib"
	pack_busybox "$1/images/busybox.tar"
}

reproducible_tar() { tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner "$@"; }

# pack_busybox FILE writes slipway.test/busybox:lab in the format of `docker save`.
pack_busybox() {
	local root=$scratch/busybox archive=$scratch/busybox-archive applet
	mkdir -p "$root"/{bin,etc,root,tmp} "$archive"
	chmod 1777 "$root/tmp"
	echo root:x:0:0:root:/root:/bin/sh >"$root/etc/passwd"
	cp -L "$(type -P busybox)" "$root/bin"
	libraries busybox | xargs -r cp -L --parents -t "$root"
	for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "$root/bin/$applet"; done
	reproducible_tar -C "$root" -cf "$archive/layer.tar" .
	cat >"$archive/config.json" <<-EOF
		{"os": "linux", "architecture": "$(go env GOHOSTARCH)", "config": {"Env": ["PATH=/bin"], "Cmd": ["sh"]},
		 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$archive/layer.tar" | cut -c1-64)"]}}
	EOF
	echo '[{"Config": "config.json", "RepoTags": ["slipway.test/busybox:lab"], "Layers": ["layer.tar"]}]' >"$archive/manifest.json"
	reproducible_tar -C "$archive" -cf "$1" manifest.json config.json layer.tar
}
