PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
COMPILE := $(BIN)/python -m compileall -q contemplator events workers
NODE := PATH="$(CURDIR)/.tools/node/bin:$$PATH"
PRETTIER := $(NODE) pi/node_modules/.bin/prettier --config pi/.prettierrc.json --log-level warn \
	'pi/**/*.ts' 'benchmarks/*.ts' 'plugins/claude-code/*.js' '!plugins/claude-code/tools.js'
# Each target that runs tests takes TESTS, as in `make quick TESTS=tests/core`.
PYTEST := -m pytest -n 3 --dist worksteal $(TESTS)
HOST_TESTS := $(BIN)/python -m pytest -n 2 $(or $(TESTS),plugins/tests)
COVERAGE := COVERAGE_FILE="$(CURDIR)/.venv/coverage/data" $(BIN)/python -m coverage
LOWEST := .venv/lowest

.PHONY: wheels demo test test-hosts quick coverage seeds lowest golden surface lint format bench chaos lock schema

demo: .venv/.runtime
	@$(BIN)/python examples/demo.py

test: lint
	$(BIN)/python $(PYTEST)

# Claude Code and Codex get a network with only loopback, where the system permits that.
test-hosts: .venv/.dev plugins/tests/node_modules/.installed
	@if unshare -n ip link set lo up 2>/dev/null; then \
		unshare -n sh -c 'ip link set lo up && exec "$$@"' - $(HOST_TESTS); \
	else $(HOST_TESTS); fi

quick: .venv/.dev
	$(BIN)/python $(PYTEST) -m "not pi and not chromium"

coverage: .venv/.dev pi/node_modules/.installed
	rm -rf .venv/coverage
	$(COVERAGE) run $(PYTEST)
	$(COVERAGE) combine --quiet
	$(COVERAGE) report

seeds: .venv/.dev
	@seed=$(or $(SEED),$$($(BIN)/python -c 'import secrets; print(secrets.randbits(32))')); \
	trap 'echo "To repeat this run: make seeds SEED=$$seed"' EXIT; echo "Seed $$seed"; \
	$(BIN)/python $(PYTEST) -m seeded --hypothesis-profile=random --hypothesis-seed=$$seed

# The second install adds the test tools, and leaves the first one's versions as they are.
lowest: .venv/.dev pi/node_modules/.installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --python $(LOWEST) --compile-bytecode --resolution lowest-direct \
		-r pyproject.toml --extra local-embeddings
	$(BIN)/uv pip install --python $(LOWEST) --quiet -e ".[dev]"
	$(LOWEST)/bin/python $(PYTEST)

golden: .venv/.dev
	$(BIN)/python -m tests.golden.make_log

surface: .venv/.dev
	PIN_SURFACE=1 $(BIN)/pytest tests/promises/test_surface.py

lint: .venv/.dev pi/node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd pi && $(NODE) node_modules/.bin/tsc
	$(PRETTIER) --check

format: .venv/.dev pi/node_modules/.installed
	$(BIN)/ruff format .
	$(PRETTIER) --write

bench: .venv/.dev pi/node_modules/.installed
	@$(COMPILE)
	$(BIN)/python -m benchmarks

chaos: .venv/.dev
	$(BIN)/python -m benchmarks.chaos $(CHAOS)

wheels: .venv/.dev
	$(BIN)/python scripts/check_wheels.py

schema: .venv/.dev
	$(BIN)/python -m contemplator_events.schema > events/schema.json
	$(BIN)/python -m contemplator.engine.tools > pi/src/tools.json
	$(BIN)/python plugins/write_files.py

LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --generate-hashes \
	--no-header --no-annotate

lock:
	$(LOCK) --extra dev --extra local-embeddings -o requirements-dev.lock
	$(LOCK) -c requirements-dev.lock -o requirements.lock

.venv/.runtime: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "contemplator needs Python 3.11 or newer: run make PYTHON=/path/to/python")'
	@echo "Installing into .venv; this takes a minute or two, once." >&2
	@$(PYTHON) -m venv .venv
	@$(INSTALL) --require-hashes --no-deps -r requirements.lock
	@$(INSTALL) --no-deps -e .
	@$(COMPILE)
	@touch $@

.venv/.dev: .venv/.runtime requirements-dev.lock
	@$(INSTALL) --require-hashes --no-deps -r requirements-dev.lock
	@touch $@

pi/node_modules/.installed: pi/package-lock.json
	@sh pi/find-node.sh "$(CURDIR)/.tools/node" $(PYTHON)
	@cd pi && $(NODE) npm ci --silent --no-audit --no-fund
	@$(NODE) sh pi/find-bun.sh "$(CURDIR)/.tools/bun"
	@touch $@

plugins/tests/node_modules/.installed: plugins/tests/package-lock.json | pi/node_modules/.installed
	@cd plugins/tests && $(NODE) npm ci --silent --no-audit --no-fund
	@touch $@
