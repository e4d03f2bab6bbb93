"""Against pytorch-crf, and against the conventions of PyTorch's BiLSTM-CRF tutorial."""

import itertools
import re

import pytest
import torch
import torchcrf

from fastcrf.torch import CRF
from tests.framework_case import BIO

close = torch.testing.assert_close


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def twins(num_tags, batch_first, dtype=torch.float64):
    theirs = torchcrf.CRF(num_tags, batch_first).to(dtype)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours = CRF(num_tags, batch_first).to(dtype)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


@pytest.mark.filterwarnings("ignore:where received a uint8")  # pytorch-crf's default mask
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("precision", "tolerance"), [(torch.float32, 2e-5), (torch.float64, 1e-12)]
)
def test_padded_batches_give_the_same_results(reduction, batch_first, masked, precision, tolerance):
    inputs = [torch.randn(6, 11, 7, dtype=precision), torch.randint(7, (6, 11))]
    if masked:
        inputs.append(torch.arange(11) < torch.tensor([11, 1, 5, 11, 2, 9])[:, None])
    if not batch_first:
        inputs = [each.transpose(0, 1).contiguous() for each in inputs]
    emissions, tags, *mask = inputs
    emissions.requires_grad_()
    upstream = torch.randn(6 if reduction == "none" else (), dtype=precision)

    def results(crf):
        value = crf(emissions, tags, *mask, reduction=reduction)
        return value, torch.autograd.grad(value, [emissions, *crf.parameters()], upstream)

    ours, theirs = twins(7, batch_first, precision)
    close(results(ours), results(theirs), atol=tolerance, rtol=tolerance)
    assert ours.decode(emissions, *mask) == theirs.decode(emissions, *mask)


def test_holes_give_what_pytorch_crf_gives_without_those_tokens():
    ours, theirs = twins(5, True)
    emissions = torch.randn(8, 12, 5, dtype=torch.float64, requires_grad=True)
    tags, mask = torch.randint(5, (8, 12)), torch.rand(8, 12) < 0.6
    assert not mask[:, 0].all()

    expected, paths = 0, []
    for scores, path, kept in zip(emissions, tags, mask, strict=True):
        expected += theirs(scores[kept][None], path[kept][None], kept[kept][None])
        paths += theirs.decode(scores[kept][None], kept[kept][None])
    value = ours(emissions, tags, mask)
    close(value, expected)
    close(
        torch.autograd.grad(value, [emissions, *ours.parameters()]),
        torch.autograd.grad(expected, [emissions, *theirs.parameters()]),
    )
    assert ours.decode(emissions, mask) == paths


def test_a_seed_gives_the_same_checkpoint():
    modules = []
    for layer in [CRF, torchcrf.CRF]:
        torch.manual_seed(1)
        modules.append(layer(4))
    ours, theirs = modules
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    close(ours.state_dict(), theirs.state_dict(), atol=0, rtol=0)


def test_pytorch_crf_loads_the_checkpoint_of_a_constrained_module():
    ours, theirs = CRF(3, constraints=BIO), torchcrf.CRF(3)
    theirs.load_state_dict(ours.state_dict())
    close(list(theirs.parameters()), list(ours.parameters()))


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.int64)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda layer: layer(0),
        lambda layer: layer(3)(torch.zeros(1, 2, 3), zeros(1, 2), reduction="foo"),
        lambda layer: layer(3)(torch.zeros(1, 2), zeros(1, 2)),
        lambda layer: layer(10)(torch.zeros(1, 2, 3), zeros(1, 2)),
        lambda layer: layer(3)(torch.zeros(1, 2, 3), zeros(2, 2)),
        lambda layer: layer(3)(torch.zeros(1, 2, 3), zeros(1, 2, 3)),
        lambda layer: layer(3)(torch.zeros(1, 2, 3), zeros(1, 2), zeros(2, 2).bool()),
        lambda layer: layer(3).decode(torch.zeros(1, 2)),
        lambda layer: layer(10).decode(torch.zeros(1, 2, 3)),
        lambda layer: layer(3).decode(torch.zeros(1, 2, 3), zeros(2, 2).bool()),
    ],
)
def test_errors_have_the_same_words(misuse):
    with pytest.raises(ValueError, match=r".") as theirs:
        misuse(torchcrf.CRF)
    with pytest.raises(ValueError, match=f"^{re.escape(str(theirs.value))}$"):
        misuse(CRF)


def test_the_tutorials_conventions_give_the_same_loss_path_and_score():
    start, stop = 3, 4
    matrix = torch.randn(5, 5)  # [to, from]
    matrix[start, :] = matrix[:, stop] = -10000
    features, gold = torch.randn(5, 5), (0, 1, 1, 2, 0)

    def score(path):
        moves = itertools.pairwise([start, *path, stop])
        return sum(table[to][source] for source, to in moves) + sum(
            map(list.__getitem__, rows, path)
        )

    table, rows = matrix.tolist(), features.tolist()
    scores = {path: score(path) for path in itertools.product(range(5), repeat=5)}
    log_z = torch.tensor(list(scores.values()), dtype=torch.float64).logsumexp(0).item()
    best = max(scores, key=scores.get)

    crf = CRF(5)
    crf.load_state_dict(
        {
            "transitions": matrix.T,
            "start_transitions": matrix[:, start],
            "end_transitions": matrix[stop],
        }
    )
    loss = crf.nll(features[:, None], torch.tensor(gold)[:, None])
    paths = crf.viterbi(features[:, None])
    assert loss.item() == pytest.approx(log_z - scores[gold], rel=1e-6)
    assert tuple(paths.tags[:, 0].tolist()) == best
    assert paths.scores.item() == pytest.approx(scores[best], rel=1e-6)
