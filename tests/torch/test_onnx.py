"""Networks that end in `viterbi`, exported and run in onnxruntime."""

import numpy as np
import pytest
import torch

import fastcrf
from fastcrf.torch import CRF, functional, onnx_translations
from tests.framework_case import BIO, Case
from tests.onnx_export import EXPORTERS_WARNINGS, exported
from tests.processes import output

pytestmark = EXPORTERS_WARNINGS

LABELS = ["O", *(f"{prefix}-{kind}" for kind in "XY" for prefix in "BIES")]
B, T = torch.export.Dim("B"), torch.export.Dim("T")
BATCH = {0: B, 1: T}


class Decoder(torch.nn.Module):
    """Every way to call `viterbi`, in one graph, as each export takes seconds."""

    def __init__(self):
        super().__init__()
        self.crf = CRF(9, True, constraints=fastcrf.Constraints.from_scheme(LABELS, "BIOES"))
        self.plain = CRF(9)
        generator = torch.Generator().manual_seed(0)
        for scores in self.parameters():  # whole numbers, which leave many ties
            scores.data = torch.randint(-1, 2, scores.shape, generator=generator).float()

    def forward(self, emissions, mask, lengths, edges):
        chain = self.plain.transitions, self.plain.start_transitions
        return (
            *self.crf.viterbi(emissions, mask),
            *self.crf.viterbi(emissions, mask == 1, edges=edges),
            *self.plain.viterbi(emissions.transpose(0, 1)),
            *functional.viterbi(emissions.double(), *chain, lengths=lengths),
        )


def batch(rng, size, length, whole_numbers=True):
    emissions, edges = (rng.normal(size=(size, length, *axes)) for axes in [(9,), (9, 9)])
    if whole_numbers:
        emissions, edges = emissions.round(), edges.round()
    mask = rng.random((size, length)) < rng.choice([0, 0.5, 0.9, 1], (size, 1))
    lengths = rng.integers(length + 1, size=size)
    return [emissions.astype("f"), mask.astype(np.int64), lengths, edges.astype("f")]


@pytest.fixture
def decoder():
    example = batch(np.random.default_rng(0), 1, 4)
    return exported(Decoder(), example, (BATCH, BATCH, {0: B}, BATCH))


def assert_same_paths(decoder, inputs):
    with torch.no_grad():
        expected = Decoder()(*map(torch.from_numpy, inputs))
    for found, wanted in zip(decoder(*inputs), expected, strict=True):
        np.testing.assert_allclose(found, wanted.numpy(), rtol=1e-6, atol=1e-6, strict=True)


# One test, since the workers would each export the graph again for tests of their own.
def test_onnxruntime_gives_the_layers_paths_and_marks_what_the_layer_refuses(decoder, rng):
    for size, length in [(1, 1), (3, 0), (0, 3), (2, 3000), *rng.integers(1, 20, (60, 2))]:
        for whole_numbers in [True, False]:
            assert_same_paths(decoder, batch(rng, size, length, whole_numbers))

    inputs = emissions, mask, _, edges = batch(rng, 6, 40, whole_numbers=False)
    emissions += 1e5 * rng.normal(size=(6, 40, 1))  # whose sums float32 could not tell apart
    emissions[:, :, 3], edges[:, 0], edges[mask == 0] = -np.inf, np.nan, np.nan
    assert_same_paths(decoder, inputs)

    inputs = emissions, mask, lengths, edges = batch(rng, 7, 3)
    mask[:] = 1
    emissions[0, 1, 4], emissions[1, 2, 8], emissions[2, 1] = np.nan, np.inf, -np.inf
    edges[3, 2, 5, 5], mask[4, 0], lengths[:] = np.nan, 2, [0, 0, 0, 4, -1, 3, 3]
    emissions[5, 1], mask[5, 1], lengths[5] = np.nan, 0, 1  # which plays no part
    found = decoder(*inputs)
    for at, refused in [(0, [0, 1, 2, 4]), (2, [0, 1, 2, 3]), (6, [3, 4])]:
        assert np.flatnonzero(~np.isfinite(found[at + 1])).tolist() == refused
        assert (found[at][refused] == fastcrf.IGNORE).all()


def test_the_table_of_translations_gives_the_enumerated_paths():
    case = Case(BIO)

    class Network(torch.nn.Module):
        def forward(self, emissions, transitions, start, end, mask):
            return functional.viterbi(
                emissions, transitions, start, end, mask=mask, constraints=BIO
            )

    inputs = [*case.scores, case.mask]
    tags, scores = exported(Network(), inputs, custom_translation_table=onnx_translations())(
        *inputs
    )
    np.testing.assert_array_equal(tags, case.best()[0])
    np.testing.assert_allclose(scores, case.best()[1])


@pytest.mark.slow
@pytest.mark.parametrize("exports_before", [False, True])
def test_the_exporter_is_joined_whenever_it_loads_and_no_sooner(exports_before):
    code = f"""
        import sys, torch
        if {exports_before}:
            torch.onnx.export(torch.nn.ReLU().eval(), (torch.ones(1),), verbose=False)
        from fastcrf.torch import functional
        assert ("onnxscript" in sys.modules) == {exports_before}

        class Network(torch.nn.Module):
            def forward(self, emissions):
                return functional.viterbi(emissions, torch.zeros(2, 2)).tags

        program = torch.onnx.export(Network().eval(), (torch.eye(2),), verbose=False)
        print(program(torch.eye(2))[0].tolist())
    """
    assert output(code) == "[0, 1]"
