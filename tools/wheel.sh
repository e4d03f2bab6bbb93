#!/usr/bin/env bash
# wheel.sh BIN: build the sdist and, from it, the manylinux wheel, with the tools in BIN.
. tools/common.sh
PATH=$(realpath "$1"):$PATH

rm -rf build/wheel dist
# Python's own link command may write this machine's folders into each module's search path.
LDSHARED="${CC:-gcc} -shared -s" python -m build --quiet --outdir build/wheel
auditwheel repair --wheel-dir dist build/wheel/*.whl
mv build/wheel/*.tar.gz dist

abi3audit --strict --summary dist/*.whl
twine check --strict dist/*
size=$(stat --format %s dist/*.whl)
((size < 3000000)) || fail "the wheel has $size bytes, and must stay under 3 MB"
ls -l dist
