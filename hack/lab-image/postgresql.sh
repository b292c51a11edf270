# shellcheck shell=bash disable=SC2154 # Sourced by addons.sh, which sets scratch.
# slipway.test/postgresql:15.N: Debian's PostgreSQL with the libraries that it loads, on busybox.

fill_postgresql() {
	local debian=$scratch/bookworm home=usr/lib/postgresql/15 root release
	command -v mmdebstrap >/dev/null || die "first run: sudo apt-get install mmdebstrap debian-archive-keyring"
	say "unpacking Debian's PostgreSQL"
	mkdir "$debian"
	# This variant runs no package's scripts, so it starts no server.
	mmdebstrap --quiet --variant=extract --include=postgresql-15 bookworm - | tar -x --exclude=./dev -C "$debian"
	root=$(busybox_root)
	cd "$debian" || exit
	# The JIT compiler is optional, and would bring 150 MB of LLVM.
	rm -r "$home"/lib/{bitcode,llvmjit*} usr/share/postgresql/15/man
	cp -a --parents -t "$root" "$home" usr/share/{postgresql/15,zoneinfo}
	loaded_by "$home"/bin/* "$home"/lib/*.so | xargs cp -L --parents -t "$root"
	loader "$home/bin/postgres" --version >"$scratch/release"
	read -r _ _ release _ <"$scratch/release"
	install -D lib/*-linux-gnu/ld-linux*.so.? "$root$(ldd /bin/sh | grep -o '/lib[^ ]*/ld-linux[^ ]*')"
	# CloudNativePG runs the server as user 26.
	echo postgres:x:26:26::/var/lib/postgresql:/bin/sh >>"$root/etc/passwd"
	pack_image "$root" "slipway.test/postgresql:$release" "{\"User\": \"26\", \"Env\": [\"PATH=/$home/bin:/bin\"]}" "$1/images/postgresql.tar"
}

# loader ARGS... runs the loader of the system in the working directory, with that system's libraries.
loader() {
	local directories=(lib/*-linux-gnu usr/lib/*-linux-gnu) IFS=:
	lib/*-linux-gnu/ld-linux*.so.? --inhibit-cache --library-path "${directories[*]}" "$@"
}

# loaded_by FILE... prints the libraries that programs need there.
loaded_by() {
	local file
	for file; do loader --list "$file"; done | sed -nE 's/.* => ([^ ]+) .*/\1/p' | sort -u
}
