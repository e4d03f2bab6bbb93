"""The functions of docs/losses.md, and their gradients, against sums over every path."""

import itertools

import pytest
import torch

from tests.framework_case import BIO, Case
from tests.processes import ROOT
from tests.test_docs import blocks
from tests.torch.modules import assert_close, build, gradients

COST_OF_MISSING = torch.tensor([0.5, 2, 3], dtype=torch.float64)


@pytest.fixture(scope="module")
def page():
    names = {}
    exec("\n".join(blocks(ROOT / "docs/losses.md", "python")), names)
    return names


def every_path(crf, rows):
    """The allowed paths through some kept emissions, and their scores."""
    paths = torch.tensor(list(itertools.product(range(3), repeat=len(rows))), dtype=torch.int64)
    if len(rows) == 0:
        return paths, rows.new_zeros(1)
    paths = paths[(paths[:, 0] != 2) & ~((paths[:, :-1] == 0) & (paths[:, 1:] == 2)).any(dim=1)]
    scores = rows[range(len(rows)), paths].sum(1) + crf.transitions[
        paths[:, :-1], paths[:, 1:]
    ].sum(1)
    return paths, scores + crf.start_transitions[paths[:, 0]] + crf.end_transitions[paths[:, -1]]


def assert_same(found, expected, crf, emissions):
    both = [
        [each, *gradients(each.sum(), crf, emissions)] for each in (found, torch.stack(expected))
    ]
    assert_close(both[0], [each.numpy(force=True) for each in both[1]])


@pytest.mark.parametrize(
    ("name", "combine"), [("softmax_margin", torch.logsumexp), ("hinge", torch.amax)]
)
def test_the_losses_with_costs(page, name, combine):
    crf, emissions, tags, mask = build(Case(BIO))
    expected = []
    for rows, gold, kept in zip(emissions, tags, mask, strict=True):
        paths, scores = every_path(crf, rows[kept])
        is_wrong = paths != gold[kept]
        costs = (is_wrong * COST_OF_MISSING[gold[kept]]).sum(1)
        expected.append(combine(scores + costs, 0) - scores[~is_wrong.any(1)].sum())
    found = page[name](crf, emissions, tags.where(mask, -100), COST_OF_MISSING)
    assert_same(found, expected, crf, emissions)


def test_distillation(page):
    (student, emissions, _, mask), teacher = build(Case(BIO)), build(Case(BIO))[0]
    teacher.transitions.data *= -2
    teachers = emissions.detach().flip(2)
    expected = [
        -every_path(teacher, theirs[kept])[1].detach().softmax(0)
        @ every_path(student, own[kept])[1].log_softmax(0)
        for own, theirs, kept in zip(emissions, teachers, mask, strict=True)
    ]
    found = page["distillation"](student, emissions, teacher, teachers, mask)
    assert_same(found, expected, student, emissions)
