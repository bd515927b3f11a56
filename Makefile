PYTHON ?= python3
BIN := .venv/bin

.PHONY: test lint demo

test: .venv/development
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/installed
	$(BIN)/icdp demo

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

.venv/development: .venv/installed
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
