VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
K8S ?= v1.34.3
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# Narrows test-long, as in `make test-long RUN=TestInstalled`.
RUN ?= .

AGENTS := internal/agent/binary/embedded
RELEASE := -tags embedagents -ldflags '-s -w -X main.version=$(VERSION)'

.PHONY: build agents lab-tools lab-kubernetes lab-image demo test test-long lint dist clean

build: agents
	go build $(RELEASE) -o bin/slipway ./cmd/slipway

# The same source gives the same agent in any checkout, so that hosts are not updated for nothing.
agents:
	for arch in amd64 arm64; do \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -trimpath -buildvcs=false -ldflags '-s -w' \
			-o $(AGENTS)/$$arch ./cmd/slipway-agent || exit; \
	done

lab-tools:
	hack/lab-tools.sh

lab-kubernetes: build
	dir=$$(hack/lab-image/build.sh $(K8S)) && bin/slipway image kubernetes $(K8S) --from "$$dir"

lab-image: lab-tools lab-kubernetes
	for addon in local-path cloudnative-pg; do \
		dir=$$(hack/lab-image/addons.sh $$addon) && bin/slipway image addon $$addon --from "$$dir" || exit; \
	done

demo: lab-tools lab-kubernetes
	hack/demo.sh $(K8S)

test: lab-tools
	hack/test.sh -timeout 35m ./...

test-long:
	hack/lab-tools.sh qemu-system-x86 e2fsprogs
	hack/test.sh -timeout 6h -v -tags long -run '$(RUN)' ./test/... ./internal/lab/... ./internal/storage/...

lint:
	@unformatted=$$(gofmt -l $$(git ls-files -co --exclude-standard '*.go')); \
		test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go build ./...
	go vet -tags long ./...
	golangci-lint run
	@# With the flags of hack/lab-image/build.sh, so that etcd and CoreDNS are compiled only once.
	cd hack/lab-image/tools && CGO_ENABLED=0 GOFLAGS='-trimpath -buildvcs=false -gcflags=all=-dwarf=false' \
		golangci-lint run --config ../../../.golangci.yml

dist: agents
	hack/dist.sh $(VERSION) "$(PLATFORMS)" $(RELEASE)

clean:
	rm -rf bin dist $(AGENTS)
