BIN := .venv/bin
DATA ?= ../shared/data
DIST ?= dist
export DATA

.PHONY: demo test lint services acceptance fuzz bench gpu model airflow dist clean

demo: .venv/ready  ## Run the whole night over the invented sample
	rm -rf build/demo
	$(BIN)/medsent run sample/*.csv --lake build/demo

test: .venv/ready  ## The tests that need no outside data and no server
	$(BIN)/pytest

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

services: .venv/ready .venv-airflow/ready  ## Tests on real PostgreSQL, S3, a Spark cluster and Airflow
	$(BIN)/pytest -m 'service and not acceptance'

acceptance: .venv/ready .venv-airflow/ready  ## The slow tests, and those on the real data in $(DATA)
	$(BIN)/pytest -m acceptance -rP

fuzz: SECONDS ?= 600
fuzz: .venv/ready  ## Coverage-guided fuzzing of the JSON and delimited parsers, for $(SECONDS) each
	$(BIN)/uv pip install --quiet --python $(BIN)/python atheris
	$(BIN)/python -m tests.fuzz json -max_total_time=$(SECONDS)
	$(BIN)/python -m tests.fuzz delimited -max_total_time=$(SECONDS)

bench: .venv/ready  ## The scorer, then the whole job, against what a user would assemble
	$(BIN)/python -m benchmarks.scorer
	$(BIN)/python -m benchmarks.predict
	$(BIN)/python -m benchmarks.job
	$(BIN)/python -m benchmarks.release

# With any Python that has torch, numpy, pyarrow, numba, safetensors, pytest and hypothesis.
gpu: PYTHON ?= $(firstword $(wildcard $(BIN)/python) python3)
gpu:  ## The GPU tests and benchmark. They need no Spark or Java.
	$(PYTHON) -m pytest tests/test_gpu.py
	$(PYTHON) -m benchmarks.gpu

model: .venv/ready  ## Rebuild the shipped model from $(DATA)
	$(BIN)/python -m shipped_model.build

airflow: .venv/ready .venv-airflow/ready  ## Start a local Airflow with the DAGs loaded
	scripts/airflow standalone

dist: .venv/ready  ## Build what spark-submit needs on a cluster
	scripts/build-dist $(DIST)

clean:
	rm -rf .venv .venv-airflow build dist *.egg-info

# uv installs torch's several gigabytes in a fraction of pip's time.
.venv/ready: pyproject.toml
	@python=$$(scripts/check-prerequisites) || { echo "$$python" >&2; exit 1; }; "$$python" -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	@touch $@

.venv-airflow/ready: airflow_dags/requirements.txt | .venv/ready
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-airflow
	$(BIN)/uv pip install --quiet --python .venv-airflow/bin/python --requirement $<
	@touch $@
