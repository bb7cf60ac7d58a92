# `make help` lists each target that has a ## comment.
.DEFAULT_GOAL := help
.PHONY: help build check test conformance simulate chaos bench bench-kafka bench-report bench-recovery bench-console demo kafka image clean

BIN := node_modules/.bin
# Runs a TypeScript script of this repository.
SCRIPT := node dev/run-script.mjs
DOCKER ?= docker
IMAGE ?= localhost/tidemark:$(shell node -p 'require("./package.json").version')

help: ## list these targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 16

# Every native package comes prebuilt, so no install script is needed.
node_modules/.installed: package.json package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

# A build empties dist/ first, which would pull the command from under a job in another terminal. So it runs only after a change.
dist/services/index.d.ts: node_modules/.installed tsconfig.json $(shell find services schemas topologies)
	@npm run --silent build

build: dist/services/index.d.ts ## install and build; the command is then dist/services/cli/main.js

check: build ## lint and type check
	npm run --silent lint
	npm run --silent typecheck
	$(BIN)/tsc -p bench

test: check ## lint, type check and all tests, on a real Kafka where they need one
	$(BIN)/vitest run --exclude 'tests/slow/**' --exclude 'tests/conformance/**'

conformance: build ## check against public data sets: make conformance DATA=DIR
	@test -d "$(DATA)" || { echo 'Name the folder of data sets, which CONTRIBUTING.md describes: make conformance DATA=DIR' >&2; exit 2; }
	DATA="$(abspath $(DATA))" $(BIN)/vitest run tests/conformance

simulate: build ## 10,000 faults on a simulated Kafka; SEED=n replays one job, and FAULTS= and FIRST_SEED= run others
	@$(SCRIPT) tests/simulation/main.ts

chaos: build ## the slow tests: three brokers under faults, Kafka 3.0, a real registry, MySQL, LibreOffice, the chart on Kubernetes and the manual
	$(BIN)/vitest run tests/slow --no-file-parallelism

bench: build ## measure beside Flink, Kafka Streams and DuckDB; narrow it with WORKLOAD=, ENGINE=, RUNS= and SCALE=
	@$(SCRIPT) bench/main.ts

bench-kafka: build ## keep a broker for make bench BROKERS=, which then fills its input topics only once; on 9092, or on PORT
	@$(SCRIPT) bench/keep-broker.ts $(PORT)

bench-report: build ## print the tables and draw the chart of an earlier benchmark: make bench-report RESULTS=FILE
	@$(SCRIPT) bench/report-again.ts

bench-recovery: build ## measure restarts, takeovers, a restore and state beyond memory; narrow it with ONLY="restart idle"
	@$(SCRIPT) bench/recovery/main.ts $(ONLY)

bench-console: build ## measure the scheduler's console over a history of 100,000 runs
	@$(SCRIPT) bench/console.ts

demo: build ## show candles live on Kafka and replayed from a file, and that both agree
	@$(SCRIPT) dev/demo/demo.ts

kafka: build ## keep a Kafka broker running on 127.0.0.1:9092, or on PORT
	@$(SCRIPT) dev/demo/kafka.ts $(PORT)

image: ## build the container image: make image IMAGE=registry.example.com/tidemark:1
	$(DOCKER) build --tag "$(IMAGE)" .

clean: ## remove what was built
	rm -rf dist .cache
