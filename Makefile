# Each target sets up what it needs, in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs site coverage clean

demo: $(VENV)/.with-core
	$(BIN)/python -m psycat demo

test: $(VENV)/.with-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.with-test $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy psycat
	$(BIN)/lint-imports --no-cache

# Runs the notebooks and every example in the manual; a warning fails the build.
docs: $(VENV)/.with-test $(VENV)/.with-docs
	$(BIN)/python -m sphinx -q -W --keep-going -t offline -b html -d docs/_build/doctrees docs docs/_build/html
	$(BIN)/python -m sphinx -q -W -t offline -b doctest -d docs/_build/doctrees docs docs/_build/doctest

# The manual with links into those of NumPy, pandas and the rest, which needs a network.
site: $(VENV)/.with-test $(VENV)/.with-docs
	$(BIN)/python -m sphinx -q -b html docs docs/_build/site

coverage: $(VENV)/.with-test
	NUMBA_DISABLE_JIT=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile --cov

clean:
	rm -rf $(VENV) build docs/_build docs/generated psycat-demo.png

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

EXTRAS_test := [test,dask]
EXTRAS_lint := [lint]
EXTRAS_docs := [docs]

$(VENV)/.with-%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".$(EXTRAS_$*)"
	touch $@
