#!/usr/bin/env bash
# test_oldest.sh PYTEST_ARGUMENT...: test the wheel on the oldest Python and libraries that
# pyproject.toml admits. JAX needs a newer NumPy, so the frameworks are left out.
. tools/common.sh
folder=$PWD/build/oldest
python=$folder/venv/bin/python

version=$(sed -n 's/^requires-python = ">=\(.*\)"/\1/p' pyproject.toml)
conda_forge "python$version" "python=$version"
"build/conda/python$version/bin/python" -m venv --clear "$folder/venv"

grep -oE '(numpy|scikit-learn|tqdm|matplotlib|dask\[distributed\])>=[0-9.]+' pyproject.toml |
    sed 's/>=/==/' | tee "$folder/wanted"
grep -vE '^(accelerate|furo|jax|keras|myst|onnx|pytorch-crf|sphinx|torch|transformers)' \
    requirements-dev.txt >>"$folder/wanted"
# Newer ones warn about an old matplotlib's calls, and warnings fail the tests.
printf '%s\n' 'pyparsing<3.3' 'pillow<11.3' >>"$folder/wanted"
echo 'pyarrow<21' >>"$folder/wanted" # the newest needs NumPy 2, and does not tell pip
"$python" -m pip install --quiet --prefer-binary --requirement "$folder/wanted" dist/*.whl

enter_wheel oldest "$python"
"$python" -m pytest --ignore={tests,fastcrf}/{jax,keras,torch,transformers} \
    --ignore=tests/{faces,onnx_export.py,test_benchmarks.py,test_neural_examples.py} "$@"
