PYTHON ?= python3
BIN := .venv/bin
BUILD_BIN := .venv-build/bin
DEMO_BIN := .venv-demo/bin
RELEASE_BIN := .venv-release/bin
NATIVE := setup.py pyproject.toml $(shell find src_c -type f)
NATIVE += $(shell find fastcrf -name '*.pyx' -o -name '*.pxd')
PACKAGED := MANIFEST.in README.md $(shell find fastcrf -type f ! -name '*.so' ! -name '*.pyc')
KERNEL_TESTS := tests/chain tests/training/test_optimum.py
NATIVE_TESTS := tests/chain tests/corpus tests/encoding tests/model tests/peers tests/training
NATIVE_TESTS += tests/native/test_buffers.py tests/native/test_threads.py
# Their time goes on SciPy or PyTorch, and their neighbours cover the same native code.
NATIVE_TESTS += --ignore=tests/training/test_columns.py
NATIVE_TESTS += --deselect=tests/model/test_released.py::test_a_pickled_torch_layer
# Those of them that reach the most native code in the least time.
QUICK_NATIVE_TESTS := $(addprefix tests/chain/test_,edges.py exact.py input.py sparse.py tangents.py)
QUICK_NATIVE_TESTS += $(addprefix tests/corpus/test_,lines.py rows.py) tests/encoding tests/peers
QUICK_NATIVE_TESTS += $(addprefix tests/model/test_,crfsuite_format.py damaged_files.py spans.py)
QUICK_NATIVE_TESTS += $(addprefix tests/training/test_,fast_paths.py online.py preconditioner.py)
QUICK_NATIVE_TESTS += tests/training/test_edges.py::test_so_it_does_at_any_width_and_in_many_blocks
ON_ALL_CORES := --numprocesses=auto --maxprocesses=4 --dist=worksteal -p no:benchmark
HARNESSES := own_model crfsuite_model wapiti_model crfpp_model corpus templates knowledge
FUZZ_SECONDS := 180

# A framework imported from source takes many times longer, and the tests start many processes.
unexport PYTHONDONTWRITEBYTECODE

# Test processes fill the cores. Threads of PyTorch or OpenBLAS that spin while they wait for one
# make a small test several times slower.
test sanitize sanitize-quick: export OMP_WAIT_POLICY := PASSIVE
test sanitize sanitize-quick: export OPENBLAS_NUM_THREADS := 1
# JAX's tests compile hundreds of small functions, and run each once.
test: export JAX_DISABLE_MOST_OPTIMIZATIONS := 1
export HYPOTHESIS_STORAGE_DIRECTORY := $(CURDIR)/.hypothesis

# Tests and benchmarks against Wapiti and CRF++ are skipped until `make peers` has built those.
export FASTCRF_PEERS ?= $(dir $(wildcard $(CURDIR)/.venv-peers/bin/wapiti))

.PHONY: demo test test-slow lint docs bench clean
.PHONY: test-pretrained test-tensorflow
.PHONY: peers test-peers sanitize sanitize-quick fuzz test-arm wheel
.PHONY: test-install test-oldest test-no-avx cross-compile lint-workflows

demo: .venv-demo/built
	$(DEMO_BIN)/fastcrf demo

test: .venv/built
	$(BIN)/python -m pytest $(ON_ALL_CORES) $(ARGS)

test-slow: .venv/built
	$(if $(FASTCRF_CORPORA),,$(error set FASTCRF_CORPORA to a folder of public corpora))
	$(BIN)/python -m pytest -m "slow and not pretrained" $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter %.pyx %.pxd %.pxi,$(NATIVE))
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Any warning fails it, such as one of a broken link or a missing docstring.
docs: .venv/built
	$(BIN)/python -m sphinx --fail-on-warning --fresh-env --quiet docs build/docs
	@echo "The manual is in build/docs/index.html"

bench: .venv/built
	$(BIN)/python -m pytest bench --benchmark-columns=min,median,rounds $(ARGS)

clean:
	rm -rf .venv .venv-* build dist fastcrf.egg-info $(shell find fastcrf -name '*.so')

# docs/building.md describes the targets from here on. None touches the modules built in place.

peers: .venv-peers/built

test-peers: .venv/built .venv-peers/built
	$(BIN)/python -m pytest -m slow tests/peers $(ARGS)

test-pretrained: .venv/built
	$(BIN)/python -m pytest -m pretrained -s tests/transformers $(ARGS)

test-tensorflow: .venv-tensorflow/built
	.venv-tensorflow/bin/python -m pytest -m "" $(or $(ARGS),tests/keras)

sanitize-quick: .venv/built
sanitize-quick: ONLY_ISA = $(shell $(BIN)/python -c 'from fastcrf._native import isa; print(isa.name)')
sanitize-quick: NATIVE_TESTS := $(QUICK_NATIVE_TESTS)
sanitize sanitize-quick: .venv/installed .venv-build/installed
	FASTCRF_BUILD_ISA=$(ONLY_ISA) BUILD_PYTHON=$(BUILD_BIN)/python \
		tools/sanitize.sh $(BIN)/python $(ON_ALL_CORES) $(NATIVE_TESTS) $(ARGS)

fuzz: .venv/installed
	tools/fuzz.sh $(BIN)/python $(FUZZ_SECONDS) $(HARNESSES)

test-arm: .venv/installed
	tools/test_arm.sh $(BIN)/python $(KERNEL_TESTS) $(ARGS)

cross-compile: .venv-build/installed
	tools/cross_compile.sh $(BUILD_BIN)/python

wheel: build/wheel/checked

test-install: build/wheel/checked
	tools/test_install.sh

test-oldest: build/wheel/checked
	tools/test_oldest.sh $(ARGS)

test-no-avx: build/wheel/checked .venv/installed
	tools/test_no_avx.sh $(BIN)/python $(KERNEL_TESTS) $(ARGS)

lint-workflows: .venv-release/installed
	tools/lint_workflows.sh $(RELEASE_BIN)

build/wheel/checked: .venv-release/installed $(NATIVE) $(PACKAGED)
	tools/wheel.sh $(RELEASE_BIN)
	touch $@

.venv-release/installed: tools/requirements.txt
	$(PYTHON) -m venv .venv-release
	$(RELEASE_BIN)/python -m pip install --quiet --requirement $<
	touch $@

.venv-peers/built: tools/peers.sh
	tools/peers.sh $(PYTHON) .venv-peers
	touch $@

.venv-tensorflow/built: .venv-build/compiled
	$(PYTHON) -m venv .venv-tensorflow
	.venv-tensorflow/bin/python -m pip install --quiet .venv-build/wheel/*.whl tensorflow jax \
		hypothesis pytest pytest-benchmark threadpoolctl
	touch $@

.venv-demo/built: $(NATIVE)
	$(PYTHON) -m venv .venv-demo
	$(DEMO_BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --requirement $<
	$(BIN)/python tools/warm_up.py
	touch $@

# The modules are compiled from an environment of their own, so that `make -j2` can compile them
# while pip is still filling the large one.
.venv-build/installed: requirements-dev.txt
	$(PYTHON) -m venv .venv-build
	grep -E '^(Cython|setuptools)' $< | xargs $(BUILD_BIN)/python -m pip install --quiet
	touch $@

# Compiles in place, and leaves a wheel that only points here: the first half of `pip install -e`.
.venv-build/compiled: .venv-build/installed $(NATIVE)
	rm -rf .venv-build/wheel
	$(BUILD_BIN)/python -W ignore:Editable -c 'from setuptools import build_meta; \
		build_meta.build_editable(".venv-build/wheel", {"--global-option": "--quiet"})'
	touch $@

.venv/built: .venv/installed .venv-build/compiled
	$(BIN)/python -m pip install --quiet --no-deps --force-reinstall .venv-build/wheel/*.whl
	touch $@
