import errno
import os
import signal
import textwrap

import numpy as np
import pytest

import fastcrf
from tests.processes import python

# The process kills itself halfway through writing its sixth checkpoint.
DYING_FIT = """
import os, signal
from tests.training.test_checkpoints import corpus

def die_in_time(descriptor, left=[6]):
    left[0] -= 1
    if not left[0]:
        os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)

os.fsync = die_in_time
train(*corpus(), checkpoint=os.environ["CHECKPOINT"], checkpoint_seconds=0, c1=0.1, min_freq=2)
"""


def corpus():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=(100, 5))
    words = 3 * y + rng.geometric(0.2, y.shape)
    return [[{"word": str(word)} for word in row] for row in words], y.tolist()


def assert_resumes_after_a_kill(setup, resume, folder):
    """`setup` is code that defines `train`."""
    path, options = folder / "model.crf", {"c1": 0.1, "min_freq": 2}
    died = python(textwrap.dedent(setup) + DYING_FIT, CHECKPOINT=str(path))
    assert died.returncode == -signal.SIGKILL, died.stderr

    saved, whole = fastcrf.load(path), fastcrf.train(*corpus(), **options)
    losses = [step.loss for step in whole.history]
    assert [step.loss for step in saved.history] == pytest.approx(losses[:4], rel=1e-5)
    assert losses[3] > 1.00005 * losses[-1]

    resumed = resume(*corpus(), warm_start=saved, checkpoint=path, **options)
    assert resumed.history[0].loss < losses[3]
    assert resumed.history[-1].loss == pytest.approx(losses[-1], rel=1e-5)
    assert fastcrf.load(path).state_features == resumed.state_features


def test_a_killed_fit_resumes_from_its_last_whole_checkpoint(tmp_path):
    assert_resumes_after_a_kill("from fastcrf import train", fastcrf.train, tmp_path)


def test_checkpoints_wait_for_their_interval(tmp_path, monkeypatch):
    saves, save = [], fastcrf.Model.save
    monkeypatch.setattr(fastcrf.Model, "save", lambda *both: saves.append(save(*both)))
    model = fastcrf.train(*corpus(), checkpoint=tmp_path / "model.crf")
    assert len(saves) == 1
    assert fastcrf.load(tmp_path / "model.crf").history == model.history


def test_checkpoints_do_not_disturb_the_fit(tmp_path):
    model = fastcrf.train(*corpus(), c1=1, checkpoint=tmp_path / "model.crf", checkpoint_seconds=0)
    assert model.state_features == fastcrf.train(*corpus(), c1=1).state_features
    assert [path.name for path in tmp_path.iterdir()] == ["model.crf"]


def test_a_checkpoint_that_cannot_be_written_is_refused_before_reading(tmp_path):
    X, y = map(iter, corpus())
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        fastcrf.train(X, y, checkpoint=tmp_path / "missing" / "model.crf")
    assert len(list(X)) == 100


@pytest.mark.parametrize("failures", [1, 1000])
def test_a_checkpoint_that_fails_later_costs_only_itself(tmp_path, monkeypatch, failures):
    def disk_full(_):
        if next(errors, None):
            raise OSError(errno.ENOSPC, "No space left on device")

    errors, path = iter([True] * failures), tmp_path / "model.crf"
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.warns(UserWarning, match=r"checkpoint could not be saved.*No space.*model\.crf"):
        model = fastcrf.train(*corpus(), checkpoint=path, checkpoint_seconds=0)
    assert model.state_features == fastcrf.train(*corpus()).state_features
    assert list(tmp_path.iterdir()) == [path] * (failures == 1)  # the later ones are tried
