#!/usr/bin/env bash
# Runs `go test` with these arguments, one package at a time, as two labs at once would starve each other.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
if [[ $(id -u) == 0 ]]; then
	CNI_PATH=$(hack/lab-image/build.sh)
	export CNI_PATH
fi
go build ./...
# `make lint` vets, and here it would go through every dependency again.
exec go test -vet=off -p 1 -count 1 "$@"
