# The first interpreter that works. Python 3.14 is preferred because every optional library has a
# build for it. The probe runs in / because pyenv fails where .python-version names a version that
# is not installed.
ifndef PYTHON
PYTHON := $(shell for name in python3.14 python3.15 python3; do for directory in . /; do \
	(cd $$directory && $$name -c 'import sys; assert sys.version_info >= (3, 14); print(sys.executable)') \
	2>/dev/null && exit; done; done)
endif
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode \
	--python $(BIN)/python --constraints constraints.txt
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-core check docs example bench lock

demo: $(VENV)/core
	$(BIN)/surefoot demo

test: $(VENV)/dev
	$(PYTEST)

test-core: $(VENV)/test
	$(PYTEST) tests/api tests/core tests/formats tests/simulation tests/tabular tests/uncertainty

check: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/docs
	$(BIN)/mkdocs build --strict

example: $(VENV)/sepsis
	$(BIN)/python examples/icu_sepsis.py

bench: $(VENV)/bench
	$(BIN)/python -m benchmarks

lock: $(VENV)/installer
	$(BIN)/uv pip compile pyproject.toml --quiet --upgrade --universal --python-version 3.14 \
		--all-extras --group installer --group dev --group docs --group bench \
		--no-annotate --custom-compile-command "make lock" --output-file constraints.txt

$(VENV)/installer: constraints.txt
	$(if $(PYTHON),,$(error Surefoot needs Python 3.14 or later; set PYTHON to its path))
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	touch $@

$(VENV)/core: $(VENV)/installer pyproject.toml
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q src
	touch $@

$(VENV)/test: $(VENV)/core
	$(INSTALL) --group test
	touch $@

$(VENV)/dev: $(VENV)/sepsis
	$(INSTALL) --editable ".[learn,export,mujoco,cluster]" --group dev
	@$(INSTALL) --editable ".[car]" || echo "Box2D needs a C++ compiler; its tests are skipped."
	touch $@

$(VENV)/docs: $(VENV)/core
	$(INSTALL) --group docs
	touch $@

$(VENV)/bench: $(VENV)/dev
	$(INSTALL) --group bench
	touch $@

# Only the package's data file is read, so its own dependencies are left out.
$(VENV)/sepsis: $(VENV)/core
	$(INSTALL) --no-deps icu-sepsis
	touch $@
