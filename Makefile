PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --dist worksteal
# Two for each core, since tests spend much of their time waiting for the disk.
WORKERS ?= $(shell expr 2 \* $$(getconf _NPROCESSORS_ONLN))

# Tests start many Python processes, and each would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test contract torture bench lint build release lock

demo: .venv/.ready  ## fix a real bug in a small repository; AGENT=dsh:MODEL uses a real agent
	@$(BIN)/python scripts/demo.py $(AGENT)

test: .venv/.ready  ## the quick suite
	$(PYTEST) -n $(WORKERS) --ignore tests/contract --ignore tests/release/install $(ARGS)

contract: .venv/.ready  ## real agent programs, collector and Temporal server, which it installs, and Chromium
	scripts/install-agents $(BIN)/python
	scripts/install-collector $(BIN)/python
	scripts/install-toolchains $(BIN)/python
	scripts/install-temporal $(BIN)/python
	$(PYTEST) -n auto tests/contract $(ARGS)

torture: .venv/.ready  ## the whole crash campaign
	$(BIN)/python -m tests.torture $(ARGS)

bench: .venv/.ready  ## Jumar beside its peers; Temporal's needs the `temporal` program on PATH
	$(BIN)/python -m pip install -q --disable-pip-version-check -c constraints.txt --group bench
	$(BIN)/python -m bench $(ARGS)

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

build: .venv/.ready
	$(BIN)/python -m build

release: .venv/.ready  ## install from the wheel and from a git URL on Python 3.11 and 3.13, and use it
	scripts/install-temporal $(BIN)/python
	$(PYTEST) -n auto tests/release/install $(ARGS)

lock: .venv/.ready  ## pin today's versions in constraints.txt
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --group dev --group bench --universal --python-version 3.11 \
		--no-header --no-annotate -o constraints.txt

.venv/.ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Jumar needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	@echo "Installing into .venv; this takes a minute the first time."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install -q --disable-pip-version-check "pip>=25.1"
	@$(BIN)/python -m pip install -q --disable-pip-version-check -c constraints.txt -e ".[dsh,fleet,langgraph,notify,otlp,web]" --group dev
	@touch $@
