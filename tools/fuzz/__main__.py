"""python -m tools.fuzz HARNESS FOLDER [LIBFUZZER_FLAG ...]

The inputs are kept in FOLDER/HARNESS, and one that fails is written beside that folder.
"""

import sys
import tempfile
import warnings
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import atheris

name, folder, *flags = sys.argv[1:]
inputs = Path(folder, name).resolve()
inputs.mkdir(parents=True, exist_ok=True)

# fastcrf loads most of its modules on first use, so imports are instrumented for the whole run.
with atheris.instrument_imports(include=["fastcrf"]):
    harness = import_module(f"tools.fuzz.{name}")
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory(dir=folder) as scratch, chdir(scratch):
        for number, seed in enumerate(harness.seeds()):
            (inputs / f"seed-{number}").write_bytes(seed)
        atheris.Setup([name, str(inputs), f"-artifact_prefix={inputs}-", *flags], harness.check)
        atheris.Fuzz()
