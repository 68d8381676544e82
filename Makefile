SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DELETE_ON_ERROR:

# What is slow to fetch or build is kept outside the checkout, under a name that holds its version.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/nodeagent
DIST ?= dist

# The latest tag without its v; commits after it sort later, in deb and rpm alike.
ifndef VERSION
VERSION := $(shell git describe --tags --match 'v*' 2>/dev/null | sed 's/^v//; s/-\([0-9]*\)-g/+\1.g/' | grep . || echo 0.1.0)
endif
SOURCE_DATE_EPOCH ?= $(shell date -d "$$(sed -n 's/^ *date: //p' packaging/changelog.yaml | head -n 1)" +%s)
MAX_BINARY_BYTES := 16000000
FUZZTIME ?= 20s

KUBELET_VERSIONS := 1.30.3 1.31.4 1.32.3 1.33.4 1.34.3
KUBELETS := $(KUBELET_VERSIONS:%=$(CACHE)/kubelet-%/bin/kubelet)
CONTROL_PLANE := $(CACHE)/control-plane-1.34.3
GUEST_KUBELET := $(CACHE)/kubelet-1.34.3/bin/kubelet
CONTAINERD2 := $(CACHE)/containerd-v2.2.10
NFPM := $(CACHE)/nfpm-v2.48.0/nfpm
GOLANGCI_LINT := $(CACHE)/golangci-lint-2.12.2/bin/golangci-lint
IMAGE := $(CACHE)/image-$(shell { echo $(GUEST_KUBELET); find e2e/image -type f | LC_ALL=C sort | xargs cksum; } | cksum | cut -d' ' -f1)

# $(call need,PROGRAM,WHERE IT COMES FROM)
need = command -v $(1) >/dev/null || { echo "$(1) is missing: install $(2)" >&2; exit 1; }
# $(call conda,DIRECTORY,PACKAGES)
conda = $(call need,micromamba,it as mamba.readthedocs.io describes); \
	micromamba create --quiet --yes --prefix $(1) --override-channels --channel conda-forge $(2)
# A new instance fetches each page of the binary as it is first read, so size is time: nothing here speaks HTTP/2,
# and inlining outside the standard library adds a megabyte that a run of milliseconds never earns back.
go_build = CGO_ENABLED=0 go build -trimpath -tags nethttpomithttp2 -gcflags all=-l -gcflags std= -ldflags '-s -w -X main.version=$(VERSION)'

.PHONY: build test lint fuzz kubelets darwin package lint-packages e2e e2e-full e2e-tools bench clean FORCE

build:
	$(go_build) -o nodeagent ./cmd/nodeagent

test:
	go test ./...

lint: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run ./...
	go vet -tags e2e,e2efull,kubelets,bench ./...
	@$(call need,shellcheck,the Debian package shellcheck)
	git grep -nIE '^#!.*[/ ](ba)?sh( |$$)' -- ':!*testdata*' ':!examples' | sed -n 's/:1:#!.*//p' | xargs shellcheck

# go test fuzzes one function at a time.
fuzz:
	git grep -oE '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) "./$$(dirname "$$file")"; \
	done

# Holds our checks to real kubelets.
kubelets: $(KUBELETS)
	NODEAGENT_KUBELETS=$$(IFS=:; set -- $^; echo "$$*") go test -count=1 -timeout 20m -tags kubelets ./internal/kubelet/...

# dry-run is for laptops too.
darwin:
	GOOS=darwin GOARCH=arm64 $(go_build) -o /dev/null ./cmd/nodeagent

clean:
	rm -rf nodeagent $(DIST)

## Packages

package: package-amd64 package-arm64

package-%: $(DIST)/linux-%/nodeagent $(DIST)/share $(NFPM)
	rm -f $(DIST)/nodeagent_*_$*.deb $(DIST)/nodeagent-*.$(subst amd64,x86_64,$(subst arm64,aarch64,$*)).rpm
	for format in deb rpm; do \
		ARCH=$* VERSION=$(VERSION) DIST=$(DIST) SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) \
			$(NFPM) package --config packaging/nfpm.yaml --packager $$format --target $(DIST); \
	done

.PRECIOUS: $(DIST)/linux-%/nodeagent
$(DIST)/linux-%/nodeagent: FORCE
	GOOS=linux GOARCH=$* $(go_build) -o $@ ./cmd/nodeagent
	@size=$$(wc -c < $@); echo "$@: $$size bytes"; \
		((size <= $(MAX_BINARY_BYTES))) || { echo "$@ is over the limit of $(MAX_BINARY_BYTES) bytes" >&2; exit 1; }

$(DIST)/share: FORCE
	$(go_build) -o $@/nodeagent ./cmd/nodeagent
	for shell in bash zsh fish; do $@/nodeagent completion $$shell > $@/completion.$$shell; done
	SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) $@/nodeagent man | gzip -9n > $@/nodeagent.1.gz

# rpmlint unpacks with cpio, which would write absolute paths (older nfpm's) over this machine's own files.
lint-packages: package
	@$(call need,lintian,the Debian package lintian)
	@$(call need,rpmlint,the Debian packages rpmlint and rpm)
	lintian --allow-root --fail-on error $(DIST)/*.deb
	for rpm in $(DIST)/*.rpm; do rpm2cpio $$rpm | cpio --quiet -t | awk '/^\// {print "absolute path: " $$0; exit 1}'; done
	rpmlint --config packaging/rpmlint.toml $(DIST)/*.rpm

## VM tests. RUN picks tests by name: make e2e RUN=Karpenter

vm_inputs := e2e-tools $(IMAGE) $(CONTROL_PLANE)/bin/kube-apiserver package-amd64
vm_test = NODEAGENT_VM_CACHE=$(CACHE) NODEAGENT_VM_IMAGE=$(IMAGE) NODEAGENT_VM_DIST=$(abspath $(DIST)) \
	NODEAGENT_VM_CONTROL_PLANE=$(CONTROL_PLANE)/bin NODEAGENT_VM_CONTAINERD2=$(CONTAINERD2) go test -count=1 -timeout 3h -v

e2e: TAGS := e2e
e2e-full: TAGS := e2e,e2efull
e2e e2e-full: $(vm_inputs) $(CONTAINERD2)/containerd
	$(vm_test) -tags $(TAGS) -run '$(RUN)' ./e2e $(ARGS)

# docs/performance.md says how to name the peers and pick rows.
bench: $(vm_inputs)
	@$(call need,/usr/bin/time,the Debian package time)
	@$(call need,fincore,the Debian package util-linux-extra)
	BENCH_CHART=$(abspath $(DIST))/boots.svg $(vm_test) -tags bench -run 'TestBench/^($(or $(RUN),.*))$$' ./e2e/bench $(ARGS)

e2e-tools:
	@[ "$$(id -u) $$(uname -sm)" = '0 Linux x86_64' ] || { echo 'the VM tests need root on x86-64 Linux' >&2; exit 1; }
	@$(call need,qemu-system-x86_64,the Debian package qemu-system-x86)
	@$(call need,qemu-img,the Debian package qemu-utils)
	@$(call need,mmdebstrap,the Debian package mmdebstrap)
	@$(call need,dnsmasq,the Debian package dnsmasq-base)
	@$(call need,ip,the Debian package iproute2)
	@$(call need,mke2fs,the Debian package e2fsprogs)
	@$(call need,systemctl,the Debian package systemd)
	@$(call need,gcc,the Debian packages gcc and libc6-dev)

$(IMAGE): | e2e-tools $(GUEST_KUBELET)
	e2e/image/build $@ $(GUEST_KUBELET)

## Tools

$(CACHE)/kubelet-%/bin/kubelet:
	$(call conda,$(CACHE)/kubelet-$*,kubernetes-node=$*)

$(CACHE)/control-plane-%/bin/kube-apiserver:
	$(call conda,$(CACHE)/control-plane-$*,kubernetes-server=$* etcd)

$(CACHE)/golangci-lint-%/bin/golangci-lint:
	$(call conda,$(CACHE)/golangci-lint-$*,golangci-lint=$*)

.PRECIOUS: $(CACHE)/nfpm-%/nfpm
$(CACHE)/nfpm-%/nfpm:
	GOBIN=$(@D) CGO_ENABLED=0 go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$*

# Neither Debian 12 nor conda-forge has containerd 2.
$(CACHE)/containerd-%/containerd:
	GOBIN=$(@D) CGO_ENABLED=0 go install -tags no_btrfs -ldflags '-s -w' \
		github.com/containerd/containerd/v2/cmd/{containerd,containerd-shim-runc-v2,ctr}@$*
