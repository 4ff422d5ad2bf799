PYTHON ?= python3
VENV ?= .venv
# With an NVIDIA GPU: make demo RUNTIME=gpu
RUNTIME ?= cpu
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-wheel lint benchmarks

demo: $(VENV)/.installed
	$(BIN)/labelpair demo

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadfile -m "not slow"

test-slow: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -m slow

test-wheel:
	PYTHON=$(PYTHON) .ci/test-wheel

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.installed-dev
	$(if $(DATA),,$(error Give the folder of data sets, as in: make benchmarks DATA=data))
	$(BIN)/python -m benchmarks $(DATA) $(ONLY)

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e ".[$(RUNTIME),train,serve]"
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install -q -c constraints.txt -e ".[$(RUNTIME),train,serve,ray,dev]"
	touch $@
