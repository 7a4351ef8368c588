PYTHON ?= python3
BIN := .venv/bin
QUERY := SELECT ?founder ?company ?confidence WHERE { \
  ?fact rdf:subject/rdfs:label ?founder ; rdf:predicate rel:founded ; \
        rdf:object/rdfs:label ?company ; kb:confidence ?confidence \
  } ORDER BY DESC(?confidence) LIMIT 5

# Beam's Java and Python must be of one version.
BEAM := 2.77.0
FLINK := 1.20.3
CLUSTER := .venv/flink-$(FLINK)-beam-$(BEAM)

.PHONY: kb test test-flink lint

kb: .venv/installed
	$(BIN)/luigi --module workflows BuildKB
	$(BIN)/relext query out '$(QUERY)'

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

test-flink: .venv/installed-dev $(CLUSTER)/installed
	RELEXT_FLINK=$(CLUSTER) $(BIN)/pytest tests/clusters/test_flink.py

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

# The driver needs no PyTorch for a trained model. The test gives the worker what a job would.
$(CLUSTER)/installed: tests/clusters/pom.xml pipelines/worker/requirements.txt
	mvn --quiet --batch-mode --file $< dependency:copy-dependencies \
	  -Dbeam=$(BEAM) -Dflink=$(basename $(FLINK)) -Dflink.patch=$(FLINK) \
	  -DoutputDirectory=$(abspath $(CLUSTER))/lib
	for role in worker driver; do $(PYTHON) -m venv $(CLUSTER)/$$role; done
	$(CLUSTER)/worker/bin/pip install --quiet apache-beam==$(BEAM)
	$(CLUSTER)/driver/bin/pip install --quiet apache-beam==$(BEAM) luigi boto3 \
	  --requirement pipelines/worker/requirements.txt
	$(CLUSTER)/driver/bin/pip install --quiet --no-deps --editable . filelock platformdirs
	touch $@
