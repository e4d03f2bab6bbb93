#!/usr/bin/env bash
# cross_compile.sh PYTHON: compile and link every module for Windows and macOS, with Zig's Clang
# and each system's own Python headers. Nothing is run, and MSVC is not tried.
. tools/common.sh
python=$(realpath --no-symlinks "$1")
"$python" -m pip install --quiet 'ziglang~=0.17.1'
zig=$("$python" -c 'import ziglang; print(ziglang.__path__[0])')/zig

# build CONDA_PLATFORM ZIG_TARGET PYTHON_PLATFORM HEADERS LINKER_FLAGS
build() {
    local prefix=$PWD/build/conda/$1 folder=build/cross/$1 compiler="$zig cc -target $2"
    conda_forge "$1" --platform "$1" --no-deps python=3.11
    CC=$compiler LDSHARED="$compiler -shared ${5//PREFIX/$prefix}" CPPFLAGS="-I$prefix/$4" \
        _PYTHON_HOST_PLATFORM=$3 FASTCRF_CFLAGS="-O0 -Werror=implicit-function-declaration" \
        "$python" setup.py --quiet build_ext --build-temp "$folder/objects" --build-lib "$folder/modules"
    echo "$2: $(find "$folder/modules" -name '*.so' | wc -l) modules"
}

build win-64 x86_64-windows-gnu win-amd64 include PREFIX/libs/python3.lib
build osx-arm64 aarch64-macos macosx-11.0-arm64 include/python3.11 "-undefined dynamic_lookup"
build osx-64 x86_64-macos macosx-11.0-x86_64 include/python3.11 "-undefined dynamic_lookup"
