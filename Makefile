PYTHON ?= python3
BIN := .venv/bin

.PHONY: kb test lint

kb: .venv/installed
	$(BIN)/luigi --module workflows BuildKB
	$(BIN)/relext query out 'SELECT ?founder ?company ?city WHERE { ?p rel:founded ?c . ?c rel:headquartered_in ?l . ?p rdfs:label ?founder . ?c rdfs:label ?company . ?l rdfs:label ?city } ORDER BY ?founder LIMIT 5'

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@ .venv/installed
