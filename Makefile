PYTHON ?= python$(shell cat .python-version)
PEERS_PYTHON ?= python3.12
WORKERS ?= 2
BIN := .venv/bin

.PHONY: demo test lint kernels ranges install format pins benchmark

demo: install
	$(BIN)/maylike demo

# Threads that spin while they wait would take the other worker's core.
test: export OMP_WAIT_POLICY = passive
test: export OPENBLAS_NUM_THREADS = 1
test: install
	$(MAKE) --jobs 2 lint kernels
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup --no-loadscope-reorder

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The demo compiles most kernels once, where each of the tests' workers would compile them all.
# The bytecode halves the start of each command that a test runs.
kernels: install
	$(BIN)/python -m compileall -q src
	rm -rf .venv/demo
	$(BIN)/maylike demo --no-serve --out .venv/demo > /dev/null

ranges:
	sh tests/ranges.sh oldest python3.14
	sh tests/ranges.sh newest python3.15

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

K ?= 20
benchmark: install .venv-peers/installed
	$(BIN)/python benchmarks/recommending.py $(TASK) -k $(K)

.venv-peers/installed: benchmarks/peers.txt
	$(PEERS_PYTHON) -m venv .venv-peers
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
