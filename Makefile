PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
COMPILE := $(BIN)/python -m compileall -q contemplator events workers
NODE := PATH="$(CURDIR)/.tools/node/bin:$$PATH"
PRETTIER := $(NODE) pi/node_modules/.bin/prettier --config pi/.prettierrc.json --log-level warn \
	'pi/**/*.ts' 'benchmarks/*.ts'

.PHONY: demo test lint format bench chaos lock schema

demo: .venv/.runtime
	@$(BIN)/python examples/demo.py

test: lint
	$(BIN)/pytest -n 3 --dist worksteal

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

schema: .venv/.dev
	$(BIN)/python -m contemplator_events.schema > events/schema.json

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
	@touch $@
