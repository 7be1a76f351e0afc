PYTHON ?= python3
BIN := .venv/bin

# Flower and Ray start during the tests. Where this wrapper works, it leaves them only loopback.
OFFLINE = $(shell ../shared/loopback-only true 2>/dev/null && echo ../shared/loopback-only)
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(OFFLINE) $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: install demo lint quick test wheel-demo reference benchmarks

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

# The wheel goes into an empty environment, which borrows only the dependencies from .venv.
wheel-demo: install
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/python -m venv --without-pip "$$away"; \
	$(BIN)/python -m pip --python "$$away/bin/python" install --quiet --no-deps .; \
	echo "$(CURDIR)"/.venv/lib/*/site-packages >"$$(echo "$$away"/lib/*/site-packages)/borrowed.pth"; \
	$(OFFLINE) env -u PYTHONPATH -C "$$away" bin/latejoin demo --set base-rounds=2 --set expert-rounds=2

reference: install
	$(BIN)/python docs/reference.py build/reference.html

benchmarks: install
	$(BIN)/python -m benchmarks.speed
