"""Runs Python in a fresh process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent


def python(code, *, cwd=ROOT, **environment):
    inherited = {k: v for k, v in os.environ.items() if not k.endswith(("_THREADS", "_ISA"))}
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=inherited | environment,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,
    )


def output(code, **options):
    result = python(code, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
