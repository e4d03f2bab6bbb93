import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

from fastcrf.cli import main

CORPUS = """\
Ada N B-PER
Byron N I-PER
visited V O
Paris N B-LOC

Bob N B-PER
left V O
New N B-LOC
York N I-LOC

"""


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds train.txt, after writing some more files there."""
    monkeypatch.chdir(tmp_path)
    Path("train.txt").write_text(CORPUS * 3)

    def run(line, *, status=0, **files):
        for name, text in files.items():
            Path(name).write_text(text, encoding="utf-8")
        try:
            code = main(shlex.split(line))
        except SystemExit as exit:
            code = exit.code
        result = Result(code, *capsys.readouterr())
        assert status in (None, result.status), result.err
        return result

    return run


@pytest.fixture
def trained(command):
    """Also has the models `both`, of words and their classes, and `words`, of words alone."""
    command("train train.txt -o both")
    command("train train.txt -o words --columns 1")
    return command
