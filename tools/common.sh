# Sourced by the scripts beside it, which the Makefile runs from the root of the checkout.
set -euo pipefail
unset PYTHONPATH FASTCRF_ISA FASTCRF_CORPORA

fail() {
    echo "$*" >&2
    exit 1
}

# debian PACKAGE...: install whichever are missing.
debian() {
    local states
    states=$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>&1 || true)
    grep -qvx installed <<<"$states" || return 0
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update --quiet
    "${as_root[@]}" apt-get install --quiet --yes --no-install-recommends "$@"
}

# conda_forge NAME ARGUMENT...: make the environment build/conda/NAME, once.
conda_forge() {
    local prefix=$PWD/build/conda/$1
    [ ! -e "$prefix/complete" ] || return 0
    command -v micromamba >/dev/null || fail "this target needs micromamba on the PATH"
    rm -rf "$prefix"
    micromamba create --quiet --yes --override-channels -c conda-forge -p "$prefix" "${@:2}"
    touch "$prefix/complete"
}

# enter_copy FOLDER: go to a fresh copy of the checkout that lacks the package.
enter_copy() {
    rm -rf "$1"
    mkdir -p "$1"
    cp -R bench docs examples tests tools conftest.py pyproject.toml setup.py LICENSE ./*.md "$1"
    cd "$1"
    export PYTHONPATH=$PWD
}

# enter_build NAME PYTHON: compile with the flags in the environment, and go to a copy that has
# those modules. A BUILD_PYTHON that has run Cython here before need not run it again.
enter_build() {
    local root=$PWD folder=$PWD/build/$1
    "${BUILD_PYTHON:-$2}" setup.py --quiet build_ext --build-temp "$folder/objects" \
        --build-lib "$folder/modules"
    enter_copy "$folder/tree"
    tar -C "$root" --exclude '*.so' --exclude __pycache__ -c fastcrf | tar -x
    cp -R "$folder/modules/fastcrf" .
}

# enter_sanitized NAME PYTHON RUNTIME [FLAG]: likewise with AddressSanitizer and UBSan, whose
# libraries are RUNTIME. Everything run from then on is checked.
enter_sanitized() {
    local checks="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    LDSHARED="$CC -shared" FASTCRF_CFLAGS="-O1 -g1 -DFASTCRF_SANITIZE $checks ${4:-}" \
        enter_build "$1" "$2"

    # ASan must find the C++ library at start-up, or the first exception that SciPy throws aborts.
    LD_PRELOAD="$3 $($CC -print-file-name=libstdc++.so.6)"
    export LD_PRELOAD PYTHONMALLOC=malloc UBSAN_OPTIONS=print_stacktrace=1
    # Python does not free everything at exit; tests/native/test_leaks.py looks for leaks instead.
    export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1

    # One token, whose attribute lies just past the counts.
    local overrun='
import numpy as np
from fastcrf._native.encoding.sums import count_uses
from fastcrf.encoding.examples import Tokens
count_uses(Tokens(np.int64([0, 1]), np.int32([2]), None), np.int64([0]), np.int64([0, 0]))'
    [[ $("$2" -c "$overrun" 2>&1) == *heap-buffer-overflow* ]] ||
        fail "AddressSanitizer missed a deliberate overrun"
}

# enter_wheel NAME PYTHON: go to a copy whose package is the wheel's.
enter_wheel() {
    local wheel=("$PWD"/dist/*.whl)
    enter_copy "build/$1/tree"
    "$2" -m zipfile --extract "${wheel[0]}" .
}
