PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: repro setup interop test lint bench

repro: setup
	.venv/bin/dvc repro

test: setup
	.venv/bin/pytest -n 2 --dist worksteal

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-cache
	.venv/bin/mypy

bench: .venv/.bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .venv/bin/python -m benchmarks.against_rivals $(ARGS)
	.venv/bin/python -m benchmarks.against_kenlm

setup: .venv/.ready

# What the tests of the exports and the notebook need, but for Chromium. It takes a C++ compiler.
interop: .venv/.interop

.venv/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

.venv/.bench .venv/.interop: .venv/.%: .venv/.ready
	.venv/bin/python -m pip install --quiet -c constraints.txt -e ".[$*]"
	touch $@
