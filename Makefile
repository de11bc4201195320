PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-full lint bench results

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/sfgda demo

test: install
	$(BIN)/pytest --numprocesses auto

test-full: install
	$(BIN)/pytest --numprocesses auto -m ''

# mypy cannot follow setuptools' folder mapping, so a link gives the checkout its import name.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .cache && ln -sfn .. .cache/sfgda
	MYPYPATH=.cache $(BIN)/mypy -p sfgda.tasks -p sfgda.methods -p sfgda.benchmark

results: install
	rm -rf results/rendered
	PATH="$(CURDIR)/$(BIN):$$PATH" results/render

bench: install
	$(BIN)/python -m speed $(BENCH)
