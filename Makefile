BIN := .venv/bin
# An environment of another Python lacks this file, and is made anew.
VENV := .venv/python-$(shell cat .python-version)
QUERY := SELECT ?founder ?company ?confidence WHERE { \
  ?fact rdf:subject/rdfs:label ?founder ; rdf:predicate rel:founded ; \
        rdf:object/rdfs:label ?company ; kb:confidence ?confidence \
  } ORDER BY DESC(?confidence) LIMIT 5

# Beam's Java and Python must be of one version.
BEAM := 2.77.0
FLINK := 2.1.3
CLUSTER := .venv/flink-$(FLINK)-beam-$(BEAM)

NEO4J := 2026.08.1
DATABASE := .venv/neo4j-$(NEO4J)

.PHONY: kb test test-flink test-neo4j lint word2vec

kb: .venv/installed
	$(BIN)/luigi --module workflows BuildKB
	$(BIN)/relext query out '$(QUERY)'

# Tests start hundreds of processes, and the environment may forbid each to keep its bytecode.
test: .venv/installed-dev .venv/installed-gensim
	$(BIN)/python -m compileall -q kb pipelines relext_core workflows
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

test-flink: .venv/installed-dev .venv/installed-gensim $(CLUSTER)/installed
	RELEXT_FLINK=$(CLUSTER) $(BIN)/pytest tests/pipelines/test_flink.py

test-neo4j: .venv/installed-dev $(DATABASE)/installed
	RELEXT_NEO4J=$(DATABASE) $(BIN)/pytest tests/kb/export/test_neo4j.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# INTO names the Python of another environment.
word2vec: $(if $(INTO),,.venv/installed-gensim)
	$(if $(INTO),'$(INTO)' scripts/build_gensim.py)

$(VENV):
	@python=$$(sh scripts/find_python.sh '$(PYTHON)') && "$$python" -m venv --clear .venv
	touch $@

.venv/installed: pyproject.toml $(VENV)
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml $(VENV)
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@ .venv/installed

.venv/installed-gensim: scripts/build_gensim.py | .venv/installed
	$(BIN)/python $<
	touch $@

# The driver needs no PyTorch for a trained model. The test gives the worker what a job would.
$(CLUSTER)/installed: tests/pipelines/pom.xml pipelines/worker/requirements.txt $(VENV)
	mvn --quiet --batch-mode --file $< package \
	  -Dbeam=$(BEAM) -Dflink=$(basename $(FLINK)) -Dflink.patch=$(FLINK) \
	  -Dlib=$(abspath $(CLUSTER))/lib
	for role in worker driver; do $(BIN)/python -m venv $(CLUSTER)/$$role; done
	$(CLUSTER)/worker/bin/pip install --quiet apache-beam==$(BEAM)
	$(CLUSTER)/driver/bin/pip install --quiet apache-beam==$(BEAM) luigi boto3 \
	  --requirement pipelines/worker/requirements.txt
	$(CLUSTER)/driver/bin/pip install --quiet --no-deps --editable . filelock platformdirs
	touch $@

$(DATABASE)/installed: tests/kb/export/pom.xml $(VENV)
	mvn --quiet --batch-mode --file $< package -Dneo4j=$(NEO4J) -Dlib=$(abspath $(DATABASE))/lib
	touch $@
