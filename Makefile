PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
# Without cached bytecode, every process that a test or a benchmark starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test pytest lint format programs bench soak peers docs

run: .venv/installed
	@$(BIN)/toolsync apply --env sandbox --yes

test:
	@$(MAKE) --no-print-directory -j3 programs lint pytest

pytest: .venv/installed-dev
	PATH="$(CURDIR)/.venv/programs/bin:$$PATH" $(BIN)/pytest -q -n auto --dist worksteal

programs:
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

peers: .venv/installed-dev
	$(BIN)/pytest -q tests/peers/elevenlabs_cli.py

docs: .venv/installed-dev
	$(BIN)/python scripts/reference_pages.py

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) -e .
	@touch $@

# uv installs these several times faster than pip, but does not know of a mirror that is set in pip's configuration.
.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt -e '.[dev]' || $(PIP_INSTALL) -e '.[dev]'
	@touch $@ .venv/installed
