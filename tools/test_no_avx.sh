#!/usr/bin/env bash
# test_no_avx.sh PYTHON PYTEST_ARGUMENT...: test the wheel under qemu, on processors without AVX2.
. tools/common.sh
python=$(realpath --no-symlinks "$1")

debian qemu-user
enter_wheel no-avx "$python"

# OpenBLAS must choose for the emulated processor, whatever was set for the real one.
unset OPENBLAS_CORETYPE
on() { qemu-x86_64 -cpu "$1,check=off" "$python" "${@:2}"; }

# Nehalem has no AVX, and is the oldest that NumPy runs on. Sandy Bridge has AVX but no AVX2.
for processor in Nehalem SandyBridge; do
    on $processor -c 'import fastcrf; fastcrf.show_config()' | grep -F '(available: baseline)'
done

ulimit -c 0
status=0
(on Nehalem -c 'import fastcrf._native.avx2_f32'; exit) 2>/dev/null || status=$?
[ "$(kill -l $status)" = ILL ] || fail "qemu did not refuse the AVX2 kernels"

on Nehalem -m pytest "${@:2}"
