PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark-tools

demo: .venv/package
	$(BIN)/collaboost demo

# Two processes fill two cores. The tests of threads ask for theirs.
# A file's tests stay in one process, to share its models, kernels and servers.
test: .venv/test-tools
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark-tools: .venv/test-tools
	$(BIN)/python -m pip install --quiet --editable ".[benchmarks]"

.venv/package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/test-tools: .venv/package
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	touch $@
