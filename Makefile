VERSION := $(shell cat .python-version)
# The first that runs: one on the PATH, pyenv's, or uv's, which uv fetches if it must.
PYTHON ?= $(shell python$(VERSION) -c 'import sys; print(sys.executable)' 2>/dev/null \
	|| ls -d "$$(pyenv root 2>/dev/null)"/versions/$(VERSION)*/bin/python 2>/dev/null | grep -m1 . \
	|| { uv python install --quiet $(VERSION) && uv python find --system $(VERSION); } 2>/dev/null)
BIN := .venv/bin
# Runs a command with no network but loopback. The tests start Ray only inside it.
ISOLATE ?= tests/without-network
DETECTRON2 ?= .detectron2

.PHONY: install run suite test test-without-ray lint bench

install: .venv/installed

.venv/installed: pyproject.toml .python-version
	$(if $(PYTHON),,$(error dafw needs Python $(VERSION). Get it with `uv python install $(VERSION)`, or from python.org))
	test -d .venv/lib/python$(VERSION) || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@

run: install
	$(BIN)/dafw run experiments/ablation_c3.yaml

# DATA holds the four sets that docs/results.md describes.
suite: install
	for shift in pedestrians thermal cars blood; do \
		$(BIN)/dafw adapt --with suite/$$shift --out runs/suite/$$shift $(SUITE) || exit; done

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy dafw plugins examples/*/dafw_*.py
	$(BIN)/lint-imports

test-without-ray: install
	$(BIN)/pytest -m 'not ray' --numprocesses 2 --dist worksteal

# Ray's workers give way to other processes, so they get the machine to themselves.
test: install
	$(MAKE) --jobs 2 lint test-without-ray
	$(ISOLATE) $(BIN)/pytest -m ray

$(DETECTRON2):
	micromamba create --yes --prefix $(abspath $@) --channel conda-forge python=3.12 'detectron2=*=cpu*'

# With DETECTRON2= it needs no network, and compares with stock torchvision.
bench: install | $(DETECTRON2)
	$(BIN)/python benchmarks/compare.py $(DETECTRON2:%=--detectron2 %/bin/python) $(BENCH)
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/verbs.py
