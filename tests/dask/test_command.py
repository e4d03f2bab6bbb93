import socket

import dask
import pytest

import fastcrf
from fastcrf.cli import main
from tests.dask.helpers import assert_same_optimum
from tests.dask.test_files import columns, write


def run(capsys, *arguments):
    status = main(["train", *map(str, arguments)])
    return status, capsys.readouterr().err.splitlines()


@pytest.mark.parametrize("scheme", [[], ["--scheme", "iob1"], ["--scheme", "none"]], ids=str)
def test_the_command_says_and_saves_what_it_does_on_one_machine(client, tmp_path, capsys, scheme):
    *paths, dev = write(tmp_path, columns(0), "a b O\n\na b O\nc d I-X\n", "c d I-X\n", columns(1))
    common = [*paths, "--dev", dev, "--max-iterations", 3, *scheme, "-o"]
    _, expected = run(capsys, *common, tmp_path / "alone.crf")
    shared = run(capsys, *common, tmp_path / "shared.crf", "--scheduler", client.scheduler.address)
    assert shared == (0, ["connected to 2 workers", *expected])
    if not scheme:
        assert (
            f"2 ill-formed tags, kept for training; the first is I-X at {paths[1]}:4"
            in expected[-1]
        )

    model, alone = (fastcrf.load(tmp_path / f"{name}.crf") for name in ("shared", "alone"))
    assert_same_optimum(model, alone)
    assert model.options == alone.options
    assert model._contents.layout == alone._contents.layout


def test_bad_input_on_a_worker_is_one_line(client, tmp_path, capsys):
    paths, model = write(tmp_path, columns(0), "a b O\nragged O\n"), tmp_path / "model.crf"
    status, lines = run(capsys, *paths, "-o", model, "--scheduler", client.scheduler.address)
    assert status == 1
    assert lines[-1].startswith(f"fastcrf train: error: {paths[1]}:2: expected 3 columns")
    assert not model.exists()


def test_a_scheduler_that_does_not_answer_is_one_line(tmp_path, capsys):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        arguments = [*write(tmp_path, columns(0)), "-o", tmp_path / "model.crf"]
        status, (line,) = run(capsys, *arguments, "--scheduler", address)
    assert status == 1
    assert address in line
