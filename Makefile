# Tools and everything that the lab fetches or builds are kept outside the checkout.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cluster-api-inplace
TOOLS := $(CACHE)/tools

CONTROLLER_GEN_VERSION := v0.21.0
GOLANGCI_LINT_VERSION := v2.15.0
CONTROLLER_GEN := $(TOOLS)/controller-gen-$(CONTROLLER_GEN_VERSION)
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)

# The agent must be static. Building everything the same way also lets all binaries share one build cache.
export CGO_ENABLED := 0

ALL_TAGS := e2e,e2efull
GENERATED := ':(glob)**/zz_generated.*' config/crd/bases config/rbac/role.yaml test/lab/infra/crd

.PHONY: help build demo test e2e e2e-full lint generate verify

help: ## List the targets.
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-9s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/manager, bin/inplace-agent and bin/lab.
	go build -o bin/manager .
	GOOS=linux go build -o bin/inplace-agent ./cmd/inplace-agent
	go build -o bin/lab ./test/lab/cmd/lab

demo: build ## Upgrade a lab cluster and show what changed. Real nodes as root, simulated ones otherwise.
	bin/lab demo

test: ## Run the unit tests, and the integration tests on simulated nodes. Needs no root.
	go test -count=1 -timeout 40m ./...

e2e: ## Run the routine tests on real nodes. Needs root.
	go test -count=1 -timeout 45m -v -tags e2e ./test/e2e/...

e2e-full: ## Run all tests on real nodes, the long ones too. Needs root.
	go test -count=1 -timeout 90m -v -tags $(ALL_TAGS) ./test/e2e/...

lint: $(GOLANGCI_LINT) ## Run go vet and golangci-lint on all code.
	go vet -tags $(ALL_TAGS) ./...
	$(GOLANGCI_LINT) run --build-tags $(ALL_TAGS)

generate: $(CONTROLLER_GEN) ## Write the deep-copy functions, CRDs and RBAC.
	$(CONTROLLER_GEN) object paths=./api/... paths=./test/lab/infra/...
	$(CONTROLLER_GEN) crd paths=./api/... output:crd:dir=config/crd/bases
	$(CONTROLLER_GEN) crd paths=./test/lab/infra/... output:crd:dir=test/lab/infra/crd
	$(CONTROLLER_GEN) rbac:roleName=capi-inplace-manager paths=. output:rbac:dir=config/rbac

verify: generate ## Fail if generated files or go.mod are out of date.
	go mod tidy -diff
	@changed=$$(git status --porcelain -- $(GENERATED)); \
	test -z "$$changed" || { echo "Run 'make generate' and commit:"; echo "$$changed"; exit 1; }

$(CONTROLLER_GEN):
	GOBIN=$(TOOLS) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
	mv $(TOOLS)/controller-gen $@

$(GOLANGCI_LINT):
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv $(TOOLS)/golangci-lint $@
