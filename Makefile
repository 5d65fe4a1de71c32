PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
OUT ?= results

.PHONY: demo test test-slow lint reproduce

demo: $(VENV)/.installed
	$(BIN)/waypost run victoria --out $(OUT)/victoria

test: $(VENV)/.has-test
	$(BIN)/pytest -q -n 2 --dist worksteal

# Needs Chromium on the PATH.
test-slow: $(VENV)/.has-peers
	$(BIN)/pytest -q -m slow

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reproduce: $(VENV)/.installed
	$(BIN)/python scripts/reproduce.py $(OUT)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@
