PYTHON ?= python3
BIN := .venv/bin
# Without cached bytecode, every process that a test or a benchmark starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint format programs bench soak docs

run: .venv/installed
	@$(BIN)/toolsync apply --env sandbox --yes

test: lint programs
	PATH="$(CURDIR)/.venv/programs/bin:$$PATH" $(BIN)/pytest -q -n auto

programs: | $(BIN)/python
	@scripts/install-test-programs

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/installed-dev
	$(BIN)/python -m bench

soak: .venv/installed-dev
	$(BIN)/python -m tests.simulation.soak

docs: .venv/installed-dev
	$(BIN)/python scripts/command_reference.py > docs/commands.md

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt -e '.[dev]'
	@touch $@ .venv/installed
