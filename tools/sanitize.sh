#!/usr/bin/env bash
# sanitize.sh PYTHON PYTEST_ARGUMENT...: test a build with AddressSanitizer and UBSan.
. tools/common.sh
python=$(realpath --no-symlinks "$1")

export CC=gcc
runtime="$($CC -print-file-name=libasan.so) $($CC -print-file-name=libubsan.so)"
enter_sanitized sanitize "$python" "$runtime"

# Capturing file descriptors would swallow a sanitizer's report. The Ctrl-C tests have a deadline,
# and the property tests of the layer spend their time in Python, on code that others cover.
"$python" -m pytest --capture=sys -k "not ctrl_c and not test_any_scores" "${@:2}"
