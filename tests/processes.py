"""Runs Python in a fresh process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent


def python(code, *, cwd=ROOT, **environment):
    """It inherits none of fastcrf's settings, and no sign of which test worker started it."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.endswith(("_THREADS", "_ISA")) and not name.startswith("PYTEST_XDIST")
    }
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
