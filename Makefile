PYTHON ?= python3
VENV ?= .venv
BIN = $(abspath $(VENV))/bin

.PHONY: demo test quick lint docs benchmark

demo: $(VENV)/installed
	@PATH="$(BIN):$$PATH" sh demo/run.sh

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4

# The tests that run in one process, and one pass through each main feature.
quick: $(VENV)/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 -q -m quick

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/sqlfluff lint sql

docs: $(VENV)/installed-dev
	$(BIN)/python docs/generate.py

benchmark: $(VENV)/installed
	$(BIN)/python benchmarks/run.py $(ARGS)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
