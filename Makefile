PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test install format pins benchmark

demo: install
	$(BIN)/maylike demo

# Numba's cache misses an edit to a helper in another file, so the tests get a cache of their
# own for each state of the source.
test: export NUMBA_CACHE_DIR = $(abspath .venv)/kernels/$(shell find src -name '*.py' | sort | xargs cat | cksum | cut -d' ' -f1)
test: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

K ?= 20
benchmark: install .venv-peers/installed
	$(BIN)/python benchmarks/recommending.py $(TASK) -k $(K)

.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

format: install
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

pins:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet -e '.[dev]'
	head -n 1 constraints.txt > .venv/pins
	$(BIN)/pip freeze --exclude-editable >> .venv/pins
	mv .venv/pins constraints.txt
