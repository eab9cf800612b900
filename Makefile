# Every target sets up what it needs, in .venv, .venvs and .tools.
PYTHON ?= python3
OTHER_TORCH ?= 2.9.1 2.10.0 2.11.0 2.16.0

BIN := .venv/bin
READY := .venv/.ready
PYTEST := $(BIN)/pytest -q --numprocesses auto --maxprocesses 8 --dist loadfile
export PATH := $(PATH):$(CURDIR)/.tools/github/bin

.PHONY: demo test test-long test-slow test-versions test-cards lint
.PRECIOUS: .venvs/%/.ready

demo: $(READY)
	$(BIN)/codegen-diff demo

test: $(READY)
	sh tests/github/setup.sh
	$(PYTEST) -m "not long and not slow and not cards"

test-long: $(READY)
	$(PYTEST) -m long

test-slow: $(READY)
	sh tests/github/setup.sh slow
	$(PYTEST) -m slow

# The tests that run the compiler, with each other supported release of torch in the worker.
test-versions: test test-long $(OTHER_TORCH:%=test-torch-%)

test-torch-%: $(READY) .venvs/%/.ready
	CODEGEN_DIFF_TEST_PYTHON=$(CURDIR)/.venvs/$*/bin/python $(PYTEST) -m "compiler and not slow" $(TESTS)

# The virtual cards against what real ones generated, under the releases that those were recorded with.
test-cards: $(READY) .venvs/2.11.0/.ready
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venvs/2.11.0/bin/python transformers==5.17.0
	CODEGEN_DIFF_TEST_PYTHON=$(CURDIR)/.venvs/2.11.0/bin/python $(BIN)/pytest -q -m cards

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(READY): requirements-dev.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps executorch==1.6.0 --editable .
	touch $@

.venvs/%/.ready: | $(READY)
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venvs/$*
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venvs/$*/bin/python torch==$* expecttest numpy pytest pyyaml setuptools
	$(BIN)/uv pip install --quiet --python .venvs/$*/bin/python --no-deps executorch==1.6.0
	touch $@
