#!/usr/bin/env bash
# lint_workflows.sh BIN: check the GitHub workflows, and the settings of the cibuildwheel in BIN.
. tools/common.sh

conda_forge actionlint actionlint
build/conda/actionlint/bin/actionlint
for platform in linux macos windows; do
    "$1/cibuildwheel" --platform $platform --print-build-identifiers
done
