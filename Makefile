ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif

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

docs: .venv/installed-dev
	$(BIN)/python docs/build.py

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	echo installed > $@

.venv/installed-dev: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable ".[dev]"
	echo installed > $@
