PYTHON ?= python3
BIN := .venv/bin
INSTALL := install --quiet --disable-pip-version-check -c constraints.txt
# Without cached bytecode, every process that a test or a benchmark starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test pytest lint format programs bench soak peers docs

run: .venv/installed
	@$(BIN)/toolsync apply --env sandbox --yes

test:
	@$(MAKE) --no-print-directory -j3 programs lint pytest

pytest: .venv/compiled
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
	EXAMPLES_TIMES=10 $(BIN)/pytest -q -n auto -m 'hypothesis or seeded'
	$(BIN)/python -m tests.simulation.soak

peers: .venv/installed-dev
	$(BIN)/pytest -q tests/peers/elevenlabs_cli.py

docs: .venv/installed-dev
	$(BIN)/python scripts/reference_pages.py

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BIN)/python:
	$(PYTHON) -m venv --without-pip .venv

$(BIN)/pip: | $(BIN)/python
	$(BIN)/python -m ensurepip --default-pip >/dev/null

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip $(INSTALL) -e .
	@touch $@

# uv installs these several times faster than pip, but does not know of a mirror that is set in pip's configuration.
# The pip outside the environment fetches it, since putting a pip inside takes longer than all the rest.
.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PYTHON) -m pip --python $(BIN)/python $(INSTALL) uv \
		&& $(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt -e '.[dev]' \
		|| { $(BIN)/python -m ensurepip --default-pip >/dev/null && $(BIN)/pip $(INSTALL) -e '.[dev]'; }
	@touch $@ .venv/installed

# Otherwise each of pytest's workers would compile the same modules. Errors are left for the real run to show.
.venv/compiled: .venv/installed-dev
	@$(BIN)/pytest --collect-only -qq >/dev/null || true
	@touch $@
