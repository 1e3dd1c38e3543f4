PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint format programs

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
