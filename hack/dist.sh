#!/usr/bin/env bash
# Usage: dist.sh VERSION "OS/ARCH..." BUILD-FLAG...
# Writes one archive for each platform to dist/, and their checksums.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
version=$1 platforms=$2
rm -rf dist
for platform in $platforms; do
	name=slipway_${version}_${platform/\//_}
	CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath "${@:3}" -o "dist/$name/slipway" ./cmd/slipway
	cp LICENSE README.md Clusterfile.example "dist/$name"
	tar -czf "dist/$name.tar.gz" -C "dist/$name" slipway LICENSE README.md Clusterfile.example
	rm -r "dist/$name"
done
cd dist
sha256sum -- *.tar.gz | tee checksums.txt
