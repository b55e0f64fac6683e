PYTHON ?= python3
BIN := .venv/bin
LOCK := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

.PHONY: demo test chaos lint test-live bench schemas translations lock

demo: .venv/installed
	$(BIN)/henshin demo

test: lint
	$(BIN)/pytest -n 3 --dist loadfile

lint: .venv/installed-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/installed-tests
	$(BIN)/python -m tests.protocol
	$(BIN)/python -m tests.chaos

test-live: .venv/installed-tests
	$(BIN)/pytest -m live

# PARTS="compare idle growth source" selects parts.
bench: .venv/installed-tests .venv-baseline/installed
	$(BIN)/python -m tests.bench $(PARTS)

schemas: .venv/installed
	PYTHONPATH=infra $(BIN)/python -m deploy.schemas
	PYTHONPATH=infra $(BIN)/python -m deploy.users

translations: .venv/installed
	$(BIN)/python infra/translations.py

# Needs uv.
lock:
	$(LOCK) pyproject.toml -o requirements.lock
	$(LOCK) pyproject.toml --all-extras --group test -c requirements.lock -o tests/requirements.lock
	$(LOCK) pyproject.toml --all-extras -c tests/requirements.lock -o infra/deploy/requirements.lock
	$(LOCK) tests/bench/requirements.in -o tests/bench/requirements.lock

.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Henshin needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@echo "Installing Henshin's dependencies, which takes about a minute..."
	$(BIN)/pip install --quiet --require-hashes --no-deps -r requirements.lock
	$(BIN)/pip install --quiet --no-deps -e .
	touch $@

.venv/installed-tests: .venv/installed tests/requirements.lock
	$(BIN)/pip install --quiet --require-hashes --no-deps -r tests/requirements.lock
	touch $@

.venv-baseline/installed: tests/bench/requirements.lock
	$(PYTHON) -m venv .venv-baseline
	.venv-baseline/bin/pip install --quiet --require-hashes --no-deps -r tests/bench/requirements.lock
	touch $@
