# A thin layer over the `retune` command. Every target sets up .venv first, from the pinned versions.

PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
INSTALLED := .venv/installed

.DEFAULT_GOAL := help
.PHONY: help setup test test-slow lint lab site claims fidelity bench gpu-check notebooks baseline

help:
	@echo 'make reproduce-figure-N [PAPER=consistency|heads] [SCALE=published|bundled|quick|mini|100k|paper]'
	@echo 'make setup | test | test-slow | lint | lab | claims [PAPER=heads] | fidelity [FULL=1] | gpu-check | notebooks | baseline'
	@echo 'make site [SOURCE=published] | bench [DOPAMINE=its/bin/python] [ONLY=pattern]'

setup: $(INSTALLED)

# pip builds rliable's `arch` from source. With ARCH_NO_BINARY, that needs no C compiler.
$(INSTALLED): pyproject.toml constraints.txt .python-version
	@$(PYTHON) --version | grep -qF ' $(PYTHON_VERSION).' || \
		{ echo 'retune needs Python $(PYTHON_VERSION). Install it, or name it: make PYTHON=path/to/python' >&2; exit 1; }
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python --version | grep -qF ' $(PYTHON_VERSION).' || \
		{ echo '.venv has another Python than $(PYTHON_VERSION). Remove that folder, and run make again.' >&2; exit 1; }
	@echo 'Setting up .venv. This takes a few minutes, once.'
	ARCH_NO_BINARY=1 $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

# These reach the shell through the environment, so that each stays one word whatever is in it.
export SOURCE DOPAMINE ONLY

reproduce-figure-%: $(INSTALLED)
	@$(BIN)/retune reproduce figure-$* $(if $(SCALE),--scale '$(SCALE)') $(if $(PAPER),--paper '$(PAPER)')

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-slow: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: $(INSTALLED)
	@$(BIN)/retune lab

site: $(INSTALLED)
	@$(BIN)/retune site $${SOURCE:+"$$SOURCE"} --out site

claims: $(INSTALLED)
	@$(BIN)/retune claims $${SOURCE:+"$$SOURCE"} $(if $(PAPER),--paper '$(PAPER)')

fidelity: $(INSTALLED)
	@$(BIN)/retune fidelity $(if $(FULL),--full)

bench: $(INSTALLED)
	@$(BIN)/python benchmarks/bench.py --only "$$ONLY" $(if $(DOPAMINE),--dopamine "$$DOPAMINE")

gpu-check: $(INSTALLED)
	@$(BIN)/python benchmarks/gpu_check.py

notebooks: $(INSTALLED)
	@$(BIN)/python scripts/refresh_notebooks.py

baseline: $(INSTALLED)
	@$(BIN)/python -m retune.identity.baseline
