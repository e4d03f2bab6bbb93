"""torch.func, forward mode and tracing: the right answer, or an error."""

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

from tests.framework_case import BIO, Case
from tests.torch.modules import assert_close, build, gradients

# PyTorch's compilers set off some of its own warnings, and a tracer warns of each checked shape.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::torch.jit.TracerWarning"
)
CASE = Case(BIO)


@pytest.fixture(params=[None, "cpu"], ids=["plain", "default device"])
def layer(request):
    """A default device sends every call through the operators, as a tracer does."""
    crf, emissions, tags, mask = build(CASE)
    torch.set_default_device(request.param)
    yield crf, emissions.detach(), tags, mask
    torch.set_default_device(None)


def with_dual(function, emissions):
    with forward_ad.dual_level():
        result = function(forward_ad.make_dual(emissions, torch.ones_like(emissions)))
        return forward_ad.unpack_dual(result).tangent


def with_jvp(function, emissions):
    return torch.func.jvp(function, (emissions,), (torch.ones_like(emissions),))[1]


@pytest.mark.parametrize("tangent_of", [with_dual, torch.no_grad()(with_dual), with_jvp])
@pytest.mark.parametrize("trainable", [True, False])
def test_forward_mode_gives_the_tangent(layer, tangent_of, trainable):
    crf, emissions, tags, mask = layer
    crf.requires_grad_(trainable)
    # Raising every emission by 1 raises each path's score by its length.
    assert_close(tangent_of(lambda x: crf.log_partition(x, mask), emissions), CASE.mask.sum(1))
    expected = (CASE.loss()[1][0] * [1, 2, 3]).sum()
    scale = torch.tensor([1, 2, 3])
    found = tangent_of(
        lambda x: crf.nll(emissions + (x - emissions) * scale, tags, mask), emissions
    )
    assert_close(found, expected)
    assert tangent_of(lambda m: crf.nll(emissions, tags, m) + m.sum(), mask.double()) == 20
    assert tangent_of(lambda x: x.sum() * len(crf.decode(x)), emissions) == emissions.numel() * 5


def test_in_a_recorded_or_compiled_graph_it_is_never_a_tangent_of_zero():
    crf, emissions, *_ = build(CASE)
    log_partition, emissions = crf.requires_grad_(False).log_partition, emissions.detach()
    recorded = make_fx(lambda x: log_partition(x))(emissions)
    assert_close(with_jvp(recorded, emissions), np.full(5, 4))
    for function in [recorded, torch.compile(log_partition, backend="aot_eager")]:
        with pytest.raises(NotImplementedError, match="no forward-mode derivatives"):
            with_dual(function, emissions)


@pytest.mark.parametrize("reduction", ["sum", "none"])
def test_func_grad_of_a_function_that_also_decodes(layer, reduction):
    crf, emissions, tags, mask = layer

    def loss(emissions):
        paths.extend(crf.decode(emissions, mask))
        assert crf.spans(emissions, "OBI", mask) == spans
        return crf.nll(emissions, tags, mask, reduction).sum(), crf.viterbi(emissions, mask).tags

    paths, spans = [], CASE.chain.spans(CASE.emissions, "OBI", mask=CASE.mask)
    gradient, best = torch.func.grad(loss, has_aux=True)(emissions)
    assert_close([gradient, best], [CASE.loss()[1][0], CASE.best()[0]])
    assert paths == [row[row >= 0].tolist() for row in CASE.best()[0]]


@pytest.mark.parametrize("reduction", ["sum", "none"])
def test_func_grad_compiles_into_one_graph(reduction):
    crf, emissions, tags, mask = build(CASE)

    def loss(parameters, emissions):
        return -torch.func.functional_call(
            crf, parameters, (emissions, tags, mask, reduction)
        ).sum()

    grad = torch.compile(torch.func.grad(loss, (0, 1)), backend="aot_eager", fullgraph=True)
    by_name, by_token = grad(dict(crf.named_parameters()), emissions)
    assert_close([by_token, by_name["transitions"]], CASE.loss()[1][:2])


def test_vmap_gives_each_sequences_gradient(layer):
    crf, *inputs = layer
    grad = torch.func.grad(lambda *one: crf.nll(*(each[None] for each in one)))
    assert_close(torch.vmap(grad)(*inputs), CASE.loss()[1][0])


@pytest.mark.parametrize(("randomness", "distinct"), [("same", 1), ("different", 3)])
def test_vmap_samples_as_it_is_told_to(randomness, distinct):
    crf, emissions, _, mask = build(CASE)
    draw = torch.vmap(lambda x: crf.sample(x, 20, mask), randomness=randomness)
    assert len(draw(emissions.expand(3, -1, -1, -1)).unique(dim=0)) == distinct


def test_half_parameters_under_bfloat16_autocast():
    crf, emissions, tags, mask = build(CASE, torch.float16)
    with torch.autocast("cpu", torch.bfloat16):
        loss = crf.nll(emissions, tags, mask)
    losses, expected = CASE.loss()
    assert_close([loss, *gradients(loss, crf, emissions)], [losses.sum(), *expected], 1e-3)


class Decoder(torch.nn.Module):
    def __init__(self, crf, method):
        super().__init__()
        self.crf, self.method = crf, method

    def forward(self, emissions, mask):
        if self.method == "decode":
            return torch.tensor(self.crf.decode(emissions, mask)[0])
        return self.crf.viterbi(emissions, mask).tags


@pytest.mark.parametrize(
    "record",
    [
        torch.jit.trace,
        lambda module, example: torch.export.export(module, example).module(),
        lambda module, example: make_fx(module)(*example),
        lambda module, example: make_fx(module, pre_dispatch=True)(*example),
    ],
    ids=["trace", "export", "make_fx", "pre-dispatch"],
)
def test_decode_refuses_to_become_a_constant_and_its_advice_works(record):
    crf, emissions, _, mask = build(CASE)
    example = torch.zeros_like(emissions), mask
    with pytest.raises(RuntimeError, match="use viterbi"):
        record(Decoder(crf, "decode"), example)
    assert_close(record(Decoder(crf, "viterbi"), example)(emissions, mask), CASE.best()[0])


def test_the_older_onnx_exporter_is_refused_too(tmp_path):
    crf, emissions, _, mask = build(CASE)
    with pytest.raises(RuntimeError, match="use viterbi"):
        torch.onnx.export(Decoder(crf, "decode"), (emissions, mask), tmp_path / "x", dynamo=False)


@pytest.mark.parametrize("compiled", [False, True])
def test_integer_emissions_are_a_warning_at_the_callers_line(compiled):
    crf, emissions, tags, mask = build(CASE)
    expected = crf(emissions.trunc(), tags, mask).detach()
    call = torch.compile(crf, backend="eager", fullgraph=True) if compiled else crf
    with pytest.warns(UserWarning, match="emissions are integers") as caught:
        assert_close(call(emissions.long(), tags, mask), expected)
    assert __file__ in [each.filename for each in caught]


def test_soft_labels_are_told_what_to_pass():
    crf, emissions, _, mask = build(CASE)
    with pytest.raises(ValueError, match=r"soft labels are not supported: .* argmax"):
        crf.nll(emissions, emissions.softmax(2), mask)
