"""Tensors on a GPU go to the host and back."""

import pytest
import torch

from tests.framework_case import BIO, Case
from tests.torch.modules import Head, assert_close, assert_head_is_right, build, gradients

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"),
    pytest.mark.filterwarnings("ignore:::torch"),  # its compilers' advice and deprecations
]

DEVICE = "cuda"


@pytest.mark.parametrize("precision", [torch.float32, torch.float64])
def test_results_are_right_and_on_the_device(precision):
    case = Case(BIO)
    crf, emissions, tags, mask = build(case, precision, DEVICE)
    assert_head_is_right(Head(crf), case, crf, emissions, tags, mask)
    assert crf.decode(emissions, mask) == [row[row >= 0].tolist() for row in case.best()[0]]


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compiled_code_does_the_hosts_work_on_every_call(mode):
    torch.compiler.reset()
    case = Case(BIO)
    crf, emissions, tags, mask = build(case, torch.float32, DEVICE)
    head = torch.compile(Head(crf), fullgraph=True, mode=mode)
    for _ in range(3):  # a CUDA graph would be recorded by now, on the wrong emissions
        head(torch.randn_like(emissions, requires_grad=True), tags, mask)[0].backward()
        crf.zero_grad()
    assert_head_is_right(head, case, crf, emissions, tags, mask)


@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16])
def test_autocast_on_time_major_input(narrow):
    case = Case(BIO)
    crf, emissions, tags, mask = build(case, torch.float32, DEVICE, batch_first=False)
    with torch.autocast(DEVICE, narrow):
        narrowed = emissions @ torch.eye(3, device=DEVICE)
        loss = crf.nll(narrowed, tags, mask)
    assert (narrowed.dtype, loss.dtype) == (narrow, torch.float32)
    losses, expected = case.loss()
    assert_close(loss, losses.sum(), 1e-6)
    assert_close(gradients(loss, crf, emissions)[1:], expected[1:], 1e-5)


def test_tags_mask_and_parameters_may_stay_on_the_host():
    case = Case(BIO)
    crf, emissions, tags, mask = build(case)
    emissions = emissions.detach().to(DEVICE).requires_grad_()
    assert_head_is_right(Head(crf), case, crf, emissions, tags, mask)


def test_a_generator_on_the_device_seeds_the_samples():
    crf, emissions, _, mask = build(Case(), device=DEVICE)
    first, again, other = (
        crf.sample(emissions, 50, mask, generator=torch.Generator(DEVICE).manual_seed(seed))
        for seed in [0, 0, 1]
    )
    assert first.device == emissions.device
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
