PYTHON ?= python3
BIN := .venv/bin

# Flower and Ray start during the tests. Where this wrapper works, it leaves them only loopback.
OFFLINE = $(shell ../shared/loopback-only true 2>/dev/null && echo ../shared/loopback-only)
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(OFFLINE) $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: install demo lint quick test reference benchmarks

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/latejoin demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

quick: install
	$(BIN)/ruff check .
	$(PYTEST) -m 'not slow'

test: lint
	$(PYTEST) --durations 10

reference: install
	$(BIN)/python docs/reference.py build/reference.html

benchmarks: install
	$(BIN)/python -m benchmarks.speed
