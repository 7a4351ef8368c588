PYTHON ?= python3
BIN := .venv/bin
QUERY := SELECT ?founder ?company ?confidence WHERE { \
  ?fact rdf:subject/rdfs:label ?founder ; rdf:predicate rel:founded ; \
        rdf:object/rdfs:label ?company ; kb:confidence ?confidence \
  } ORDER BY DESC(?confidence) LIMIT 5

.PHONY: kb test lint

kb: .venv/installed
	$(BIN)/luigi --module workflows BuildKB
	$(BIN)/relext query out '$(QUERY)'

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
