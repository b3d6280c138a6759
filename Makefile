BIN := .venv/bin
DATA ?= ../shared/data
export DATA

.PHONY: demo test lint acceptance bench gpu model clean

demo: .venv/ready  ## Run the whole night over the invented sample
	rm -rf build/demo
	$(BIN)/medsent run sample/*.csv --lake build/demo

test: .venv/ready  ## The tests that need no outside data
	$(BIN)/pytest

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

acceptance: .venv/ready  ## The slow tests, and those on the real data in $(DATA)
	$(BIN)/pytest -m acceptance

bench: .venv/ready  ## The scorer against ONNX Runtime, on one core
	$(BIN)/python -m benchmarks.scorer

model: .venv/ready  ## Rebuild the shipped model from $(DATA)
	$(BIN)/python -m shipped_model.build

clean:
	rm -rf .venv build dist *.egg-info

# uv installs torch's several gigabytes in a fraction of pip's time.
.venv/ready: pyproject.toml
	@python=$$(scripts/check-prerequisites) || { echo "$$python" >&2; exit 1; }; "$$python" -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	@touch $@
