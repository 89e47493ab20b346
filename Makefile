PYTHON ?= python3
BIN := .venv/bin
# Libraries are installed uncompiled, which is quick only if their first import may cache them.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo compiled test lint test-installed test-lowest benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python .venv --editable ".[dev]"
	touch .venv/installed $@

demo: .venv/installed
	$(BIN)/lbtool bound models/dueling.py
	$(BIN)/lbtool bound models/budget.py
	$(BIN)/lbtool run models/budget.py --horizon 1000000 --trials 20 --seed 0

# Otherwise each process of the tests would compile the solver for itself.
compiled: .venv/installed-dev
	LBTOOL_COMPILE_AT_ONCE=1 $(BIN)/lbtool bound models/budget.py > /dev/null

test: compiled
	$(BIN)/pytest -q -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-installed: .venv/installed-dev
	.ci/installed

test-lowest: .venv/installed-dev
	.ci/lowest

benchmarks: .venv/installed-dev
	$(BIN)/python -m benchmarks
