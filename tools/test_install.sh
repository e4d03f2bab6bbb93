#!/usr/bin/env bash
# Install fastcrf in each way that a user might, outside the checkout, and run the demo.
. tools/common.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# try VERSION SOURCE [PATH]: the PATH is that of the installation. The demo never has one.
try() {
    echo "=== Python $1, from $2"
    conda_forge "python$1" "python=$1"
    "build/conda/python$1/bin/python" -m venv --clear "$scratch/venv"
    local clean=(env --chdir "$scratch" PATH="$scratch/venv/bin") start=$SECONDS
    "${clean[@]}" PATH="$scratch/venv/bin${3:+:$3}" pip install --quiet "$2"
    echo "installed in $((SECONDS - start)) s"
    "${clean[@]}" fastcrf demo
    for _ in {1..10}; do
        "${clean[@]}" python -X importtime -c 'import numpy, fastcrf' 2>&1 | tail -1
    done | sort -t '|' -k 2n | awk -F '|' 'NR == 1 { printf "import adds %.0f ms\n", $2 / 1000 }'
}

for version in 3.11 3.12 3.13; do
    try $version "$PWD"/dist/*.whl
done
try 3.12 "$PWD"/dist/*.tar.gz "$PATH"
try 3.13 "git+file://$PWD@$(git rev-parse HEAD)" "$PATH"
