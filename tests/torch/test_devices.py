"""What crosses between a device and the host. test_accelerator.py has the tests that need a GPU.

PyTorch's lazy device computes on the CPU, but to a caller it is as far away as any other.
"""

from contextlib import contextmanager

import pytest
import torch
import torch._lazy.ts_backend

from fastcrf.torch import functional
from tests.framework_case import BIO, Case
from tests.torch.modules import Head, assert_close, assert_head_is_right, build, gradients

CASE = Case(BIO)


@pytest.fixture(scope="session", params=["lazy", *["cuda"] * torch.cuda.is_available()])
def device(request):
    if request.param == "lazy":
        torch._lazy.ts_backend.init()
    return request.param


@contextmanager
def crossings():
    """Lists the calls that copy between devices, and so would wait for a GPU."""
    seen = []

    def spy_on(name):
        method = getattr(torch.Tensor, name)

        def spy(tensor, *args, **options):
            result = method(tensor, *args, **options)
            if tensor.is_cpu != getattr(result, "is_cpu", True):
                seen.append("back" if tensor.is_cpu else "to the host")
            return result

        return spy

    with pytest.MonkeyPatch.context() as patch:
        for name in ["to", "cpu", "numpy", "item", "tolist", "__bool__", "__int__"]:
            patch.setattr(torch.Tensor, name, spy_on(name))
        yield seen


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
def test_a_step_makes_one_trip(device, batch_first, reduction):
    crf, emissions, tags, mask = build(CASE, torch.float32, device, batch_first)
    edges = emissions.new_zeros((*emissions.shape, 3)).requires_grad_()
    with crossings() as seen:
        loss = crf.nll(emissions, tags, mask, reduction, edges=edges).sum()
        found = torch.autograd.grad(3 * loss, [crf.transitions, edges])
    assert seen == ["to the host", "back"]
    expected = CASE.loss(weights=3 * {"mean": 1 / 5, "token_mean": 1 / 9}.get(reduction, 1))[1][1]
    assert_close([found[0], found[1].sum((0, 1))], [expected, expected], 1e-5)


def test_lists_stay_on_the_host(device):
    crf, emissions, _, mask = build(CASE, torch.float32, device)
    with crossings() as seen:
        paths = crf.decode(emissions, mask)
        spans = functional.spans(emissions, "OBI", crf.transitions, mask=mask)
    assert seen == ["to the host"] * 2
    assert paths == [row[row >= 0].tolist() for row in CASE.best()[0]]
    assert len(spans) == 5


def test_every_result_is_right_and_on_the_device(device):
    crf, *inputs = build(CASE, torch.float64, device)
    assert_head_is_right(Head(crf), CASE, crf, *inputs)


def test_the_marginals_backward_pass_makes_one_trip_of_its_own(device):
    found = []
    for each in "cpu", device:
        crf, emissions, _, mask = build(CASE, torch.float64, each)
        with crossings() as seen:
            found.append(gradients(crf.marginals(emissions, mask).square().sum(), crf, emissions))
    assert seen == ["to the host", "back"] * 2
    assert_close(found[1], [each.numpy() for each in found[0]])
