PYTHON ?= python3
BIN := .venv/bin
DEMO_BIN := .venv-demo/bin
NATIVE := setup.py pyproject.toml $(shell find src_c -type f)

.PHONY: demo test lint bench clean

demo: .venv-demo/built
	$(DEMO_BIN)/fastcrf demo

test: .venv/built
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/built
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter %.pyx %.pxd %.pxi,$(NATIVE))
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/built
	$(BIN)/python -m pytest bench --benchmark-columns=min,median,rounds $(ARGS)

clean:
	rm -rf .venv .venv-demo build dist fastcrf.egg-info fastcrf/_native/*.so

.venv-demo/built: $(NATIVE)
	$(PYTHON) -m venv .venv-demo
	$(DEMO_BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement $<
	touch $@

.venv/built: .venv/installed $(NATIVE)
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	touch $@
