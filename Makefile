PYTHON ?= python3
BIN := .venv/bin
PLATFORM ?= windows
PYTHON_VERSION ?= 3.11
WINE_PYTHON ?= ../shared/windows-python

# Flower and Ray start during the tests. Where this wrapper works, it leaves them only loopback.
OFFLINE = $(shell ../shared/loopback-only true 2>/dev/null && echo ../shared/loopback-only)
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(OFFLINE) $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: install demo lint quick test wheel-demo reference benchmarks kit windows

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

kit: install
	$(BIN)/python scripts/kit.py $(PLATFORM) $(PYTHON_VERSION) build

# Outside CI. WINE_PYTHON is a program that runs Python for Windows.
windows: override PLATFORM = windows
windows: kit
	KIT=build/latejoin-kit-windows-$(PYTHON_VERSION) WINE_PYTHON=$(WINE_PYTHON) $(BIN)/pytest tests/windows.py
