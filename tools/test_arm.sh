#!/usr/bin/env bash
# test_arm.sh PYTHON PYTEST_ARGUMENT...: cross-compile for AArch64, and test under qemu.
. tools/common.sh
python=$(realpath --no-symlinks "$1")
arm=$PWD/build/conda/arm
version=3.13

debian gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
conda_forge arm --platform linux-aarch64 python=$version
[ -d "$arm/site" ] || "$python" -m pip install --quiet --target "$arm/site" --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --python-version $version \
    hypothesis numpy pytest scipy sklearn-crfsuite tqdm

CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
    CPPFLAGS="-I$arm/include/python$version" _PYTHON_HOST_PLATFORM=linux-aarch64 \
    enter_build arm "$python"

# OpenBLAS must choose for the emulated processor, whatever was set for the real one.
unset OPENBLAS_CORETYPE
PYTHONPATH+=:$arm/site
emulated=(qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu "$arm/bin/python")
"${emulated[@]}" -c 'import fastcrf; fastcrf.show_config()' | grep 'instruction set  neon '

# The oracle's long double is computed in software here, which takes minutes past 40 tags.
wide="width and (-47 or -48 or -49 or -56 or -63 or -64 or -65 or -70 or -72 or -100 or -129 or -150)"
"${emulated[@]}" -m pytest -k "(neon or baseline and enumeration) and not ($wide)" "${@:2}"
