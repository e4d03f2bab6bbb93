#!/usr/bin/env bash
# sanitize.sh PYTHON ARGUMENT...: run Python on a build with AddressSanitizer and UBSan.
. tools/common.sh
python=$(realpath --no-symlinks "$1")

sanitizers=-fsanitize=address,undefined,float-cast-overflow
CC=gcc LDSHARED="gcc -shared $sanitizers" \
    FASTCRF_CFLAGS="-O1 -g1 -fno-omit-frame-pointer $sanitizers -fno-sanitize-recover=all" \
    enter_build sanitize "$python"

# ASan must find the C++ runtime at start-up, or the first exception that SciPy throws aborts.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)"
export LD_PRELOAD PYTHONMALLOC=malloc UBSAN_OPTIONS=print_stacktrace=1
# Python does not free everything at exit; tests/native/test_leaks.py looks for leaks instead.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1

overrun='from fastcrf._native.encoding import Vocabulary as V; V().merge(V(), bytearray(1), True)'
[[ $("$python" -c "$overrun" 2>&1) == *heap-buffer-overflow* ]] ||
    fail "AddressSanitizer missed a deliberate overrun"

exec "$python" "${@:2}"
