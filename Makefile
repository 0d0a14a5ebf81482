PYTHON ?= python3
BIN := .venv/bin
ENVIRONMENT := .venv/.installed

.PHONY: report test paper bench

report: $(ENVIRONMENT)
	$(BIN)/penlogit reproduce

test: $(ENVIRONMENT)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

paper: $(ENVIRONMENT)
	$(BIN)/penlogit publish

bench: $(ENVIRONMENT)
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/limits.py

$(ENVIRONMENT): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
