#!/usr/bin/env bash
# fuzz.sh PYTHON SECONDS HARNESS...: fuzz a sanitized build that also reports its coverage.
. tools/common.sh
python=$(realpath --no-symlinks "$1")
inputs=$PWD/build/fuzz/inputs

debian clang
"$python" -m pip install --quiet atheris
runtime=$("$python" -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so

export CC=clang
enter_sanitized fuzz "$python" "$runtime" -fsanitize=fuzzer-no-link

failed=()
for harness in "${@:3}"; do
    echo "=== $harness"
    "$python" -m tools.fuzz "$harness" "$inputs" -max_total_time="$2" -timeout=20 \
        -detect_leaks=0 -verbosity=0 -print_funcs=0 -print_final_stats=1 || failed+=("$harness")
done
((${#failed[@]} == 0)) || fail "findings in: ${failed[*]}; their inputs are in $inputs"
