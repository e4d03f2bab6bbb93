"""How the command behaves as a process: pipes, signals, terminals and memory."""

import os
import signal
import subprocess
import sys
import tracemalloc
from contextlib import redirect_stdout
from pathlib import Path
from subprocess import PIPE

import pytest

from fastcrf.cli import main
from tests.processes import ROOT, output

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


def start(line, stdin=PIPE, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    return subprocess.Popen(
        [sys.executable, "-m", "fastcrf", *line.split()],
        stdin=stdin, stdout=PIPE, stderr=PIPE,
        env=inherited | {"PYTHONPATH": str(ROOT)} | environment,
    )  # fmt: skip


def test_text_is_utf8_in_any_locale(trained):
    with start("tag words", PYTHONIOENCODING="ascii", LC_ALL="C") as process:
        out, err = process.communicate("Zoë\n".encode())
    assert (out.split()[0], err) == ("Zoë".encode(), b"")


def test_unbuffered_answers_come_before_the_input_ends(trained):
    with start("tag words --unbuffered") as process:
        for word in [b"Bob", b"Ada"]:
            process.stdin.write(word + b"\n\n")
            process.stdin.flush()
            assert process.stdout.readline().split() == [word, b"B-PER"]
            assert not process.stdout.readline().strip()
        assert process.communicate() == (b"", b"")


@posix
def test_a_line_of_text_that_starts_like_a_comment_is_answered_at_once(trained):
    with start("tag words --unbuffered --text") as process:
        process.stdin.write(b"#tag\n")
        process.stdin.flush()
        assert process.stdout.readline().startswith(b"#tag\t")
        process.communicate()


@posix
def test_a_closed_pipe_is_quiet(trained):
    Path("long").write_text("Bob\nleft\n\n" * 50_000)
    with start("tag words long") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix
def test_an_interrupt_is_quiet_and_keeps_the_old_model(trained):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with start("train - -o words") as process:
        process.stdin.write(b"a X\nb Y\n\n" * 50_000)  # more than a pipe holds, so it has started
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (process.communicate(), process.returncode) == ((b"", b""), 130)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_progress_shows_only_on_a_terminal(command, monkeypatch):
    assert "loss" not in command("train train.txt -o model").err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "loss" in command("train train.txt -o model").err


@pytest.mark.slow
def test_tagging_takes_no_more_memory_for_a_longer_file(trained):
    peaks = []
    for copies in [2_500, 10_000]:
        Path("long").write_text("Bob\nleft\nNew\nYork\n\n" * copies)
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
            tracemalloc.start()
            assert main(["tag", "words", "long"]) == 0
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_the_base_install_suffices_until_a_plot_is_asked_for(trained):
    printed = output(
        """
        import sys
        sys.modules.update(dict.fromkeys(["matplotlib", "sklearn", "scipy", "pandas"]))
        sys.stderr = sys.stdout
        from fastcrf.cli import main
        assert main("train train.txt -o model".split()) == 0
        assert main("train train.txt -o model --plot curve.png".split()) == 1
        """,
        cwd=Path(),
        PYTHONPATH=str(ROOT),
    )
    assert printed.endswith("pip install 'fastcrf[plot]'")


def test_importing_fastcrf_leaves_the_command_line_out():
    loaded = output("import sys, fastcrf; print(*sys.modules)").split()
    assert not {"argparse", "gzip", "matplotlib", "fastcrf.corpus.files"} & set(loaded)
