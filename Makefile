PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/with-package
	$(BIN)/python demo.py

test: .venv/with-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/with-docs
	$(BIN)/python -m sphinx --quiet --fail-on-warning --conf-dir docs . build/site
	cp build/site/README.html build/site/index.html

.venv/with-package: pyproject.toml setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/with-%: .venv/with-package
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
