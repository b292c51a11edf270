# shellcheck shell=bash disable=SC2154 # Sourced by build.sh and addons.sh, which set here.
# The compiler's flags, and a cache of parts that are each made once for their pins.
set -euo pipefail
shopt -s inherit_errexit
umask 022
PATH=$PATH:/usr/sbin:/sbin

say() { echo "lab-image: $*" >&2; }
die() { say "$@" && exit 2; }

# go_build OUT LDFLAGS PACKAGE... writes static, stripped programs.
go_build() {
	GOWORK=off CGO_ENABLED=0 GOOS=linux go build -trimpath -buildvcs=false -gcflags=all=-dwarf=false \
		-tags=no_btrfs,no_devmapper,no_zfs -ldflags="-s -w $2" -o "$1/" "${@:3}"
}

# pins prints a short hash of its input.
pins() { sha256sum | cut -c1-12; }

# open_cache NAME sets cache and scratch, which are this process's alone until it ends.
open_cache() {
	[[ $(uname -s) == Linux ]] || die "the lab image is built on Linux"
	cache=${XDG_CACHE_HOME:-$HOME/.cache}/slipway/$1
	mkdir -p "$cache/parts"
	exec 9>"$cache/lock"
	flock -n 9 || { say "waiting for another build" && flock 9; }
	scratch=$cache/scratch
	rm -rf "$scratch" && mkdir "$scratch"
	trap 'rm -rf "$scratch"' EXIT
}

# part KIND-PINS has fill_KIND fill $cache/parts/KIND-PINS unless it exists. Only a finished part gets its name.
part() {
	[[ -d $cache/parts/$1 ]] && return
	mkdir "$scratch/$1"
	("fill_${1%%-*}" "$scratch/$1") >&2
	mv "$scratch/$1" "$cache/parts/$1"
}

# assemble VERSION PART... merges the parts into $cache/VERSION, prints that path, and drops the parts that no version has.
assemble() {
	local dir=$cache/$1 parts=("${@:2}") name path
	if [[ ! -f $dir/.parts || $(<"$dir/.parts") != "${parts[*]}" ]]; then
		mkdir "$scratch/new"
		for name in "${parts[@]}"; do
			part "$name"
			cp -al "$cache/parts/$name/." "$scratch/new"
		done
		echo "${parts[*]}" >"$scratch/new/.parts"
		[[ ! -e $dir ]] || mv "$dir" "$scratch/old"
		mv "$scratch/new" "$dir"
		for path in "$cache"/parts/*; do
			grep -qwF "${path##*/}" "$cache"/v*/.parts || mv "$path" "$scratch"
		done
	fi
	echo "$dir"
}
