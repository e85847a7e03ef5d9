# Each target sets up the virtual environment that it needs.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin

.PHONY: demo docs figures test test-latest

demo: .venv/demo
	$(BIN)/orsf demo --backend numba

# Any warning, such as a broken link, is an error. Open site/index.html.
docs: .venv/test
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs site

figures: .venv/test
	$(BIN)/python -m docs.figures.draw

test: .venv/test docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The wheel on the newest Python, which cannot install the `dev` extra. The tests are copied so that
# they import the wheel, with the newest NumPy and scikit-learn, and not the source.
LATEST_PYTHON ?= python3.15
LATEST_BIN := .venv-latest/bin
LATEST_TESTS := tests/test_scikit_learn.py tests/metrics tests/core tests/model_file/test_version_1.py

test-latest:
	$(call require_python,$(LATEST_PYTHON),LATEST_PYTHON)
	$(LATEST_PYTHON) -m venv --clear .venv-latest
	$(LATEST_BIN)/pip wheel --quiet --no-deps --wheel-dir .venv-latest/dist .
	$(LATEST_BIN)/pip install --quiet pytest hypothesis .venv-latest/dist/*.whl
	cp -R pyproject.toml tests .venv-latest
	cd .venv-latest && bin/pytest --quiet -k "not numba" $(LATEST_TESTS)
	$(LATEST_BIN)/pip install --quiet "$$(echo .venv-latest/dist/*.whl)[numba]"
	$(LATEST_BIN)/orsf demo --backend numba

define require_python
@$(1) -c "" 2>/dev/null || { \
	echo "error: $(1) is not installed. Install it, or name its path: make $(2)=/path/to/python" >&2; \
	exit 1; }
endef

.venv/created: .python-version
	$(call require_python,$(PYTHON),PYTHON)
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/demo: pyproject.toml .venv/created
	$(BIN)/pip install --quiet --editable ".[numba]"
	touch $@

.venv/test: pyproject.toml .venv/created
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/demo
