# Everything runs in .venv, which is made on first use.

PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11, 5))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
INSTALL := $(PIP) --require-hashes --requirement mls-wheels.txt && $(PIP) --constraint constraints.txt --editable
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --dist worksteal
SOURCES := pyproject.toml constraints.txt mls-wheels.txt hatch_build.py app/knoot/shim/hook.c \
	app/knoot/agents/fallback.tsv

BENCHES ?= hook distance big_tree saving load memory foresight daemon notify bots tasks throughput fleet tabs long_log operating
DIST ?= dist
CHANNEL ?= latest

.PHONY: run check quick-tests test lint docs bench chaos fuzz havoc simulate dist

run: .venv/installed
	$(BIN)/knoot relay $(ARGS)

# Side by side, since lint keeps only one core busy.
check: .venv/installed-dev
	@$(MAKE) --no-print-directory --jobs 2 --keep-going lint quick-tests

quick-tests: .venv/installed-dev
	$(PYTEST) --numprocesses 2 --quiet -m 'not processes and not slow' $(ARGS)

# More workers than cores, since many tests wait.
test: .venv/installed-dev
	$(PYTEST) --numprocesses 4 $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-cache

# The command reference, from the commands' own help.
docs: .venv/installed
	$(BIN)/python make_docs.py

# A missed target does not keep the rest from being measured.
bench: .venv/installed-dev
	@missed=; for name in $(BENCHES); do \
		printf '\n%s\n' $$name; $(BIN)/python -m bench.$$name $(ARGS) || missed="$$missed $$name"; \
	done; test -z "$$missed" || { echo "Missed or failed:$$missed" >&2; exit 1; }

chaos: .venv/installed-dev
	TESTS_ROUNDS=$(or $(ROUNDS),100) $(BIN)/pytest tests/faults --timeout 0 --capture no $(ARGS)
	TESTS_STEPS=200 $(BIN)/pytest tests/memory/test_churn.py --timeout 0

fuzz: .venv/installed-dev
	$(BIN)/python -m tests.shell.fuzz $(ARGS)
	$(BIN)/python -m tests.core.fuzz_frames $(ARGS)
	$(BIN)/python -m tests.core.fuzz_redact $(ARGS)
	$(BIN)/python -m tests.agents.fuzz_patch $(ARGS)
	TESTS_EXAMPLES=50 $(BIN)/pytest tests/console/test_routes.py -k schemathesis --timeout 0

havoc: .venv/installed-dev
	$(BIN)/python -m tests.guard.havoc $(ARGS)

simulate: .venv/installed
	$(BIN)/python -m tests.simulation $(ARGS)

# What install.sh installs from; see docs/reference/installing.md. Other releases in DIST are kept.
dist: | $(BIN)/python
	$(BIN)/python make_dist.py --channel "$(CHANNEL)" --url "$(RELEASES)" --wheels "$(WHEELS)" "$(DIST)"

.venv/installed: $(SOURCES) | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/installed-dev: $(SOURCES) | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/installed

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "knoot needs Python 3.11.5 or later. Set PYTHON to one." >&2; exit 1; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }
