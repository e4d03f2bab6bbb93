#!/usr/bin/env bash
# test_oldest.sh PYTEST_ARGUMENT...: test the wheel on the oldest Python, NumPy, scikit-learn and
# tqdm that pyproject.toml admits. JAX needs a newer NumPy, so the frameworks are left out.
. tools/common.sh
folder=$PWD/build/oldest
python=$folder/venv/bin/python

version=$(sed -n 's/^requires-python = ">=\(.*\)"/\1/p' pyproject.toml)
conda_forge "python$version" "python=$version"
"build/conda/python$version/bin/python" -m venv --clear "$folder/venv"

grep -oE '(numpy|scikit-learn|tqdm)>=[0-9.]+' pyproject.toml | sed 's/>=/==/' | tee "$folder/wanted"
grep -vE '^(jax|pytorch-crf|torch|transformers)' requirements-dev.txt >>"$folder/wanted"
"$python" -m pip install --quiet --prefer-binary --requirement "$folder/wanted" dist/*.whl

enter_wheel oldest "$python"
"$python" -m pytest --ignore={tests,fastcrf}/{jax,torch} --ignore=tests/test_neural_examples.py "$@"
