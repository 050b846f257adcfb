PYTHON ?= python3
BIN := .venv/bin
# Without cached bytecode, every worker and test process takes twice as long to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup bench bench-real test test-slow test-quick test-model test-frameworks test-supervisor test-benchmarks test-wheel test-slim lint

# uv installs the locked versions. It lives in the virtual environment, so Python and make are all that is needed.
$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "chaostrace needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

setup: $(BIN)/uv
	@$(BIN)/uv sync --quiet --locked --inexact

bench: setup
	$(BIN)/chaostrace bench $(ARGS)

# Scores the shipped traces of a real model, so none needs to be served. ARGS go to `score`.
bench-real: setup
	$(BIN)/chaostrace score --set real --store build/real_model/store $(ARGS)

test: setup
	$(BIN)/pytest -n 4 --dist loadgroup -m "not slow" $(ARGS)

test-slow: setup
	$(BIN)/pytest -n 3 --dist loadgroup -m slow $(ARGS)

# Everything else tests through servers.
QUICK := tests/detectors tests/diagnoser tests/scoring tests/traces tests/faults/test_results.py tests/chaos/test_*.py
QUICK += tests/chaos/redaction --ignore tests/traces/test_receiver.py --ignore tests/traces/test_collector.py

test-quick: setup
	$(BIN)/pytest -n 2 --dist loadgroup -m "not server" $(QUICK) $(ARGS)

# The first use builds llama.cpp and converts the model, in .models. That needs a C++ compiler and several minutes.
REAL_MODEL ?= granite-3.3-2b-instruct
test-model: setup
	REAL_MODEL=$(REAL_MODEL) $(BIN)/pytest -s tests/real_model $(ARGS)

# Builds a locked environment in each folder of tests/frameworks. One of them needs Node.js 20 and npm.
test-frameworks: setup
	REAL_FRAMEWORKS=1 $(BIN)/pytest -n 2 --dist loadfile tests/frameworks/test_*.py $(ARGS)

test-supervisor: setup
	$(BIN)/python tests/check_supervisor_team.py

test-benchmarks: setup
	$(BIN)/pytest -n 2 tests/check_benchmarks.py $(ARGS)

test-wheel: setup
	$(BIN)/python tests/check_wheel.py $(ARGS)

test-slim: setup
	$(BIN)/python tests/check_slim.py $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
