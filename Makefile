# Tools and everything that the lab fetches or builds are kept outside the checkout.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cluster-api-inplace
TOOLS := $(CACHE)/tools

CONTROLLER_GEN_VERSION := v0.21.0
GOLANGCI_LINT_VERSION := v2.15.0
KUBE_API_LINTER_VERSION := v0.0.0-20260716143926-092fe0c72997
KUSTOMIZE_VERSION := v5.7.1
CONTROLLER_GEN := $(TOOLS)/controller-gen-$(CONTROLLER_GEN_VERSION)
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)
KUBE_API_LINTER := $(TOOLS)/kube-api-linter-$(KUBE_API_LINTER_VERSION)
KUSTOMIZE := $(TOOLS)/kustomize-$(KUSTOMIZE_VERSION)

# The agent must be static. Building everything the same way also lets all binaries share one build cache.
export CGO_ENABLED := 0

E2E_TAGS := e2e,e2efull
E2E_FULL := $(addprefix e2e-full-,nodes stock simulated older sweeps)
PACKAGES ?= ./test/e2e/...
ALL_TAGS := $(E2E_TAGS),bench
HAND_BACK_TESTS := Replace|HandedBack|HandBack|MidHop|Guard|Disturbances|Class|Topology|Deferred|Git|Template|Image
BENCH_DIR ?= $(CACHE)/bench/$(shell date +%Y%m%d-%H%M%S)
GENERATED := ':(glob)**/zz_generated.*' config/crd/bases config/rbac/role.yaml test/lab/infra/crd docs/api.md docs/commands.md

# The release. Its image gets root on nodes, so the default names no registry that a stranger could own.
DEVELOPMENT_IMAGE := localhost:5000/cluster-api-inplace:dev
VERSION ?= $(or $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null),v0.1.0-dev)
IMAGE ?= $(DEVELOPMENT_IMAGE:dev=$(VERSION))
DIST ?= dist
ARCHITECTURES ?= amd64 arm64
PLUGIN_PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64
RELEASE_FLAGS ?= -trimpath

MAJOR = $(word 1,$(subst ., ,$(VERSION:v%=%)))
MINOR = $(word 2,$(subst ., ,$(VERSION)))
MANIFESTS := $(DIST)/runtime-extension-components.yaml $(DIST)/metadata.yaml
MANAGERS := $(ARCHITECTURES:%=$(DIST)/manager-linux-%)
AGENTS := $(DIST)/inplace-agent-linux-amd64 $(DIST)/inplace-agent-linux-arm64
PLUGINS := $(addprefix $(DIST)/clusterctl-inplace-,$(patsubst windows-%,windows-%.exe,$(PLUGIN_PLATFORMS)))
ARCHIVE := $(DIST)/image.oci.tar
REPOSITORY = $(DIST)/repository/runtime-extension-inplace/$(VERSION)
SHA256SUM = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

# cross-build builds a package for the platform in the target's stem, such as linux-arm64 or windows-amd64.exe.
BUILD_PACKAGE := github.com/cluster-api-inplace/cluster-api-inplace/internal/build
platform = $(subst -, ,$(basename $*))
cross-build = GOOS=$(word 1,$(platform)) GOARCH=$(word 2,$(platform)) go build $(RELEASE_FLAGS) \
	-ldflags '-s -w -X $(BUILD_PACKAGE).version=$(VERSION) -X $(BUILD_PACKAGE).image=$(IMAGE)' -o $@ $(1)

.PHONY: release-check release-manifests release-image
.PHONY: help build demo test e2e e2e-full $(E2E_FULL) bench timeline lint lint-api generate verify release

help: ## List the targets.
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/manager, bin/inplace-agent, bin/clusterctl-inplace and bin/lab.
	go build -o bin/manager .
	GOOS=linux go build -o bin/inplace-agent ./cmd/inplace-agent
	go build -o bin/clusterctl-inplace ./cmd/clusterctl-inplace
	go build -o bin/lab ./test/lab/cmd/lab

demo: build ## Upgrade a lab cluster and show what changed. Real nodes as root, simulated ones otherwise.
	bin/lab demo

# The longest package starts first.
test: ## Run the unit tests, and the integration tests on simulated nodes. Needs no root.
	go test -count=1 -timeout 60m ./test/integration ./...

e2e: ## Run the routine tests on real nodes. Needs root.
	go test -count=1 -timeout 45m -v -tags e2e ./test/e2e/...

e2e-full: ## Run all the long tests, which are the next five targets. With -k, a failure does not stop the rest. Needs root.
e2e-full: $(E2E_FULL)

e2e-full-nodes: ## Run every package in test/e2e, or those in PACKAGES. Needs root.
	go test -count=1 -timeout 90m -v -p 1 -tags $(E2E_TAGS) $(PACKAGES)

e2e-full-stock: ## Repeat the faults on real nodes with the method Stock. Needs root.
	go test -count=1 -timeout 90m -v -tags $(E2E_TAGS) ./test/e2e/faults -faults.method=Stock

e2e-full-simulated: ## Run the long integration tests, and those against other versions of Kubernetes' binaries.
	go test -count=1 -timeout 120m -tags $(E2E_TAGS) ./test/integration -run 'TestFull|Topology|Deferred|ChangeOfTheClass'
	go test -count=1 -timeout 20m -tags $(E2E_TAGS) ./internal/preflight ./test/install -run TestFull

e2e-full-older: ## Repeat the tests of the hand-back under the older Cluster API.
	go test -count=1 -timeout 90m -tags $(E2E_TAGS) ./test/integration -run '$(HAND_BACK_TESTS)' -older-cluster-api

e2e-full-sweeps: ## Play 1,000 random rollouts, and strike the agent with faults at every distinct point.
	go test -count=1 -timeout 30m ./test/crash -run RolloutKeepsItsRules -rollout.seeds 1000
	go test -count=1 -timeout 90m ./internal/agent -run WhereverAFaultStrikes -crash.points=distinct

bench: ## Time the manual procedure, Stock and OneRestart, a large hand-back, the pace, planning, idling and scale. Needs root. Takes BENCH_FLAGS.
	go test -count=1 -timeout 0 -tags bench -run '^$$' -bench . -benchtime 1x ./test/bench -results '$(abspath $(BENCH_DIR))' $(BENCH_FLAGS)
	go test -count=1 -timeout 0 -tags bench -run '^$$' -bench . -benchtime 1x ./test/bench/handback
	go test -count=1 -timeout 0 -tags bench -run '^$$' -bench . -benchtime 1x ./test/bench/pace
	go test -count=1 -timeout 0 -tags bench -run '^$$' -bench . -benchtime 1x ./test/bench/planning
	go test -count=1 -timeout 0 -tags bench -run '^$$' -bench . -benchtime 1x ./test/bench/idle ./controllers/inspection
	go test -count=1 -timeout 0 -tags bench -run '^$$' -bench . -benchtime 1x ./test/bench/scale

timeline: ## Draw docs/performance.svg from the results.json of a benchmark. Takes RESULTS.
	go run ./test/bench/cmd/report -timeline docs/performance.svg $(RESULTS)

lint: $(GOLANGCI_LINT) ## Run go vet and golangci-lint on all code.
	go vet -tags $(ALL_TAGS) ./...
	$(GOLANGCI_LINT) run --build-tags $(ALL_TAGS)

lint-api: $(KUBE_API_LINTER) ## Hold api/ to the Kubernetes API conventions.
	$(KUBE_API_LINTER) run --config .golangci-api.yml ./api/...

generate: $(CONTROLLER_GEN) ## Write the deep-copy functions, CRDs, RBAC, and the references of the API and the commands.
	$(CONTROLLER_GEN) object paths=./api/... paths=./test/lab/infra/...
	$(CONTROLLER_GEN) crd paths=./api/... output:crd:dir=config/crd/bases
	$(CONTROLLER_GEN) crd paths=./test/lab/infra/... output:crd:dir=test/lab/infra/crd
	$(CONTROLLER_GEN) rbac:roleName=capi-inplace-system-manager paths=. output:rbac:dir=config/rbac
	go run ./hack/apidocs config/crd/bases > docs/api.md
	go run ./hack/commands > docs/commands.md

verify: generate ## Fail if generated files or go.mod are out of date.
	go mod tidy -diff
	@changed=$$(git status --porcelain -- $(GENERATED)); \
	test -z "$$changed" || { echo "Run 'make generate' and commit:"; echo "$$changed"; exit 1; }

release: ## Write a release into dist/. Takes VERSION and IMAGE.
release: release-manifests release-image $(PLUGINS)
	cd $(DIST) && $(SHA256SUM) $(notdir $(MANIFESTS) $(MANAGERS) $(AGENTS) $(PLUGINS) $(ARCHIVE)) > checksums.txt

# clusterctl reads a local repository only in this layout.
release-manifests: release-check $(KUSTOMIZE)
	mkdir -p $(REPOSITORY)
	components=$$($(KUSTOMIZE) build config/clusterctl) && \
	printf '%s\n' "$$components" | sed 's|image: $(DEVELOPMENT_IMAGE)$$|image: $(IMAGE)|' > $(DIST)/runtime-extension-components.yaml
	cp metadata.yaml $(DIST)
	cp $(MANIFESTS) $(REPOSITORY)

release-image: $(MANAGERS) $(AGENTS)
	go run ./hack/image -dir $(DIST) -version $(VERSION) -name $(IMAGE) -out $(ARCHIVE) $(ARCHITECTURES)

# Before minutes of compiling, and not when clusterctl refuses the result.
release-check:
	@echo '$(VERSION)' | grep -Eqx 'v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?' || \
	{ echo 'VERSION is "$(VERSION)"; set it to one such as v0.1.0 or v0.1.0-rc.1' >&2; exit 1; }
	@echo '$(IMAGE)' | grep -Eqx '[A-Za-z0-9.:-]+/[a-z0-9._/-]+:[A-Za-z0-9._-]+' || \
	{ echo 'IMAGE is "$(IMAGE)"; set it to a registry, a repository and a tag' >&2; exit 1; }
	@tr -d ' \n' < metadata.yaml | grep -Fq 'major:$(MAJOR)minor:$(MINOR)contract:' || \
	{ echo 'metadata.yaml has no release series for $(VERSION); add it' >&2; exit 1; }

# These run every time, since release-check does. Go knows what is up to date.
$(MANAGERS): $(DIST)/manager-%: release-check
	$(call cross-build,.)
$(AGENTS): $(DIST)/inplace-agent-%: release-check
	$(call cross-build,./cmd/inplace-agent)
$(PLUGINS): $(DIST)/clusterctl-inplace-%: release-check
	$(call cross-build,./cmd/clusterctl-inplace)

$(KUSTOMIZE):
	GOBIN=$(TOOLS) go install sigs.k8s.io/kustomize/kustomize/v5@$(KUSTOMIZE_VERSION)
	mv $(TOOLS)/kustomize $@

$(CONTROLLER_GEN):
	GOBIN=$(TOOLS) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
	mv $(TOOLS)/controller-gen $@

$(GOLANGCI_LINT):
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv $(TOOLS)/golangci-lint $@

$(KUBE_API_LINTER):
	GOBIN=$(TOOLS) go install sigs.k8s.io/kube-api-linter/cmd/golangci-lint-kube-api-linter@$(KUBE_API_LINTER_VERSION)
	mv $(TOOLS)/golangci-lint-kube-api-linter $@
