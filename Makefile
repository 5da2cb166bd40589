PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick docs

demo: .venv/installed
	$(BIN)/shapeclf demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n auto

quick: .venv/installed-dev
	$(BIN)/pytest -m quick --ignore tests/nn --ignore shapeclf/nn

docs: .venv/installed
	$(BIN)/python docs/build.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
