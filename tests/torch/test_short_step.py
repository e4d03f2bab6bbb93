"""A small float32 step skips NumPy. Whatever it declines goes the long way, to the same answer."""

import numpy as np
import pytest
import torch

from fastcrf.chain import dispatch
from fastcrf.torch import CRF
from tests.framework_case import BIO, Case
from tests.torch.modules import assert_close, build, gradients


@pytest.fixture
def long_ways(monkeypatch):
    """A list that grows with each call that goes through NumPy."""
    calls, call = [], dispatch.Call
    monkeypatch.setattr(dispatch, "Call", lambda *given: calls.append(1) or call(*given))
    return calls


@pytest.mark.parametrize("constraints", [None, BIO])
@pytest.mark.parametrize(
    ("reduction", "weight"), [("sum", 1), ("mean", 1 / 5), ("token_mean", 1 / 9)]
)
@pytest.mark.parametrize("has_mask", [False, True])
@pytest.mark.parametrize("factor", [-1, 1, 2.5])
def test_it_is_taken_and_right(
    each_isa, long_ways, constraints, reduction, weight, has_mask, factor
):
    case = Case(constraints)
    crf, emissions, tags, mask = build(case, torch.float32)
    given = (tags, mask) if has_mask else (torch.tensor(case.ignoring_tags), None)
    likelihood = crf(emissions, *given, reduction)
    losses, expected = case.loss(weights=-factor * weight)
    assert_close(likelihood, -weight * losses.sum(), 1e-6)
    assert_close(gradients(factor * likelihood, crf, emissions), expected, 1e-5)
    assert not long_ways


def strided(tensor):
    return tensor.repeat_interleave(2, -1)[..., ::2]


@pytest.mark.parametrize(
    "change",
    [
        lambda x, y, m: (strided(x), y, m),
        lambda x, y, m: (x.transpose(0, 1).contiguous().transpose(0, 1), y, m),
        lambda x, y, m: (x, strided(y), m),
        lambda x, y, m: (x, y, strided(m)),
        lambda x, y, m: (x, y.int(), m),
        lambda x, y, m: (x, y, m.byte()),
        lambda x, y, m: (x, torch.eye(3, dtype=torch.bool)[y], m),
    ],
)
def test_other_layouts_and_types_are_declined(long_ways, change):
    case = Case(BIO)
    crf, emissions, tags, mask = build(case, torch.float32)
    loss, (losses, expected) = crf.nll(*change(emissions, tags, mask)), case.loss()
    assert_close([loss, *gradients(loss, crf, emissions)], [losses.sum(), *expected], 1e-5)
    assert long_ways


def test_a_slice_of_a_batch_and_a_transposed_matrix_are_read_as_they_are():
    case = Case()
    crf, emissions, tags, mask = build(case, torch.float32)
    assert_close(crf.nll(emissions[2:4], tags[2:4], mask[2:4]), case.loss()[0][2:4].sum(), 1e-6)
    crf.transitions.data = crf.transitions.data.T.contiguous().T
    loss = crf.nll(emissions, tags, mask)
    assert_close(gradients(loss, crf, emissions), case.loss()[1], 1e-5)


def test_failures_are_left_to_the_long_way():
    crf, emissions, tags, mask = build(Case(BIO), torch.float32)
    with pytest.raises(ValueError, match="got 3 at sequence 0, position 1"):
        crf.nll(emissions, tags + 1, mask)
    assert crf.nll(emissions * torch.nan, tags, mask).isnan()
    crf.end_transitions.data[0] = torch.inf
    assert crf.nll(emissions, tags, mask).isnan()


@pytest.mark.parametrize("shape", [(0, 4, 3), (2, 0, 3), (1, 1, 1)])
def test_the_smallest_batches(shape):
    crf, emissions = CRF(shape[2], batch_first=True), torch.zeros(shape, requires_grad=True)
    loss = crf.nll(emissions, torch.zeros(shape[:2], dtype=torch.int64))
    found = [loss, *gradients(loss, crf, emissions)]
    assert_close(found, [np.zeros(each.shape) for each in found], 1e-6)
