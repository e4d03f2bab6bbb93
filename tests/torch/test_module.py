"""What the module adds to pytorch-crf, against enumeration."""

import copy
import pickle
from collections import Counter

import numpy as np
import pytest
import torch

import fastcrf
from fastcrf._native import cores, threads
from fastcrf.chain import dispatch
from fastcrf.torch import CRF, functional
from tests.framework_case import BIO, Case
from tests.torch.modules import assert_close, build, gradients


@pytest.fixture(params=[None, BIO], ids=["free", "BIO"])
def case(request):
    return Case(request.param)


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("labels", ["tags", "ignoring_tags", "candidates"])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
def test_losses_and_gradients(case, batch_first, labels, reduction):
    crf, emissions, _, mask = build(case, batch_first=batch_first)
    swap = (lambda x: x) if batch_first else (lambda x: x.transpose(0, 1))
    tags = getattr(case, labels)
    weights = {"none": case.weights, "sum": 1, "mean": 1 / 5, "token_mean": 1 / 9}[reduction]
    losses, expected = case.loss(tags, weights)

    inputs = emissions, swap(torch.tensor(tags)), None if labels == "ignoring_tags" else mask
    value = crf.nll(*inputs, reduction)
    assert_close(value, losses if reduction == "none" else losses.sum() * weights)
    with torch.no_grad():
        assert_close(-crf(*inputs, reduction), value.numpy(force=True))
    if reduction == "none":
        value = value @ torch.tensor(weights)
    by_token, *others = gradients(value, crf, emissions)
    assert_close([swap(by_token), *others], expected)


def test_the_likelihood_follows_a_subclasss_loss():
    class Scaled(CRF):
        def nll(self, emissions, tags, mask=None, reduction="sum"):
            return 10 * super().nll(emissions, tags, mask, reduction)

    crf, *inputs = build(Case())
    crf.__class__ = Scaled
    assert_close(crf(*inputs), -10 * Case().loss()[0].sum())


def test_the_functions_take_lists_and_arrays():
    case = Case()
    found = functional.nll(case.emissions, case.tags.tolist(), *case.scores[1:], mask=case.mask)
    assert_close(found, case.loss()[0])


def test_log_partition_and_its_gradients(case):
    crf, emissions, _, mask = build(case)
    values, expected = case.log_partition(case.weights)
    found = crf.log_partition(emissions, mask)
    assert_close(found, values)
    assert_close(gradients(found @ torch.tensor(case.weights), crf, emissions), expected)


@pytest.mark.parametrize("batch_first", [True, False])
def test_inference(case, batch_first):
    crf, emissions, _, mask = build(case, batch_first=batch_first)
    swap = (lambda x, axis=1: x) if batch_first else (lambda x, axis=1: x.swapaxes(0, axis))
    tags, scores = case.best()
    assert crf.decode(emissions, mask) == [row[row >= 0].tolist() for row in tags]
    assert_close(crf.viterbi(emissions, mask), [swap(tags), scores])
    assert_close(crf.marginals(emissions, mask), swap(case.marginals()))
    tags, scores = (np.stack(each, 1) for each in zip(*map(case.best, range(3)), strict=True))
    assert_close(crf.nbest(emissions, 3, mask), [swap(tags, 2), scores])
    assert crf.sample(emissions, 3, mask).shape == swap(tags, 2).shape


def test_samples_follow_the_distribution_and_torchs_seeds(case):
    crf, emissions, _, mask = build(case)
    torch.manual_seed(3)
    draws = crf.sample(emissions, 20_000, mask)
    counts, oracle = Counter(map(tuple, draws[0].tolist())), case.oracles[0]
    shares = [counts[path] / 20_000 for path in oracle.paths]
    np.testing.assert_allclose(shares, oracle.probabilities, atol=0.012)
    assert torch.equal(draws != fastcrf.IGNORE, mask[:, None].expand_as(draws))

    assert not torch.equal(crf.sample(emissions, 20_000, mask), draws)
    generator = torch.Generator().manual_seed(3)
    assert torch.equal(crf.sample(emissions, 20_000, mask, generator=generator), draws)


@pytest.mark.parametrize("kind", [torch.uint8, torch.int64, torch.float32, torch.bfloat16])
def test_masks_may_be_numbers(kind):
    case = Case()
    crf, emissions, tags, mask = build(case)
    found = crf.nll(emissions, tags.int(), mask.to(kind), "token_mean")
    assert_close(found, case.loss()[0].sum() / 9)


def test_removed_tokens_are_never_read():
    case = Case()
    crf, emissions, tags, mask = build(case)
    loss = crf.nll(emissions.where(mask[..., None], torch.nan), tags.where(mask, 99), mask)
    losses, expected = case.loss()
    assert_close([loss, *gradients(loss, crf, emissions)], [losses.sum(), *expected])


@pytest.mark.parametrize("shape", [(0, 4, 3), (2, 0, 3)])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
def test_a_batch_without_tokens_has_no_loss(shape, reduction):
    crf, emissions = CRF(3, batch_first=True), torch.zeros(shape, requires_grad=True)
    loss = crf.nll(emissions, torch.zeros(shape[:2], dtype=torch.int64), None, reduction).sum()
    assert loss == 0
    assert not any(gradient.any() for gradient in gradients(loss, crf, emissions))
    assert crf.decode(emissions) == [[]] * shape[0]


@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("narrow_module", [False, True])
@pytest.mark.parametrize("autocast", [False, True])
def test_narrow_floats_are_computed_in_float32(narrow, narrow_module, autocast):
    case = Case(BIO)
    crf, emissions, tags, mask = build(case, narrow)
    if not narrow_module:
        crf.float()
    with torch.autocast("cpu", narrow, enabled=autocast):
        loss, marginals = crf.nll(emissions, tags, mask), crf.marginals(emissions, mask)
    losses, expected = case.loss()
    assert loss.dtype == marginals.dtype == torch.float32
    assert_close([loss, marginals], [losses.sum(), case.marginals()], 1e-6)
    assert_close(gradients(loss, crf, emissions), expected, torch.finfo(narrow).eps)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("labels", ["tags", "candidates"])
@pytest.mark.parametrize("reduction", ["none", "sum"])
def test_a_non_finite_emission_spoils_its_own_sequence_and_the_parameters(bad, labels, reduction):
    case = Case(BIO)
    crf, emissions, _, mask = build(case, torch.float32)
    tags = getattr(case, labels)
    emissions.data[1, 2, 2 if labels == "tags" else slice(None)] = bad
    loss = crf.nll(emissions, torch.tensor(tags), mask, reduction)

    losses, expected = case.loss(tags)
    losses[1] = expected[0][1] = np.nan
    expected[1:] = [each * np.nan for each in expected[1:]]
    assert_close(loss, losses if reduction == "none" else losses.sum(), 1e-5)
    assert_close(gradients(loss.sum(), crf, emissions), expected, 1e-5)


def test_minus_infinity_off_the_given_path_forbids_that_tag():
    crf = CRF(2, batch_first=True)
    emissions = torch.tensor([[[0.5, -torch.inf], [-torch.inf, 2]]], requires_grad=True)
    loss = crf.nll(emissions, torch.tensor([[0, 1]]))
    assert_close(
        [loss, *gradients(loss, crf, emissions)[:2]],
        [0, np.zeros((1, 2, 2)), np.zeros((2, 2))],
        1e-6,
    )


def test_without_a_path_log_z_is_minus_infinity_and_its_gradients_are_nan():
    crf, emissions = CRF(2), torch.full((1, 1, 2), -torch.inf, requires_grad=True)
    value = crf.log_partition(emissions)
    assert value.item() == -torch.inf
    assert all(each.isnan().all() for each in gradients(value, crf, emissions))


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize("reduction", ["none", "sum"])
def test_a_non_finite_parameter_gives_nan(bad, reduction):
    crf, emissions, tags, mask = build(Case())
    crf.end_transitions.data[0] = bad
    loss = crf.nll(emissions, tags, mask, reduction)
    assert all(each.isnan().all() for each in [loss, *gradients(loss.sum(), crf, emissions)])


@pytest.mark.parametrize("method", ["decode", "viterbi", "marginals"])
def test_the_error_for_a_non_finite_parameter_names_its_likely_cure(method):
    crf, emissions, _, mask = build(Case())
    crf.transitions.data[0, 1] = torch.nan
    with torch.no_grad(), pytest.raises(ValueError, match=r"transitions.*reset_parameters"):
        getattr(crf, method)(emissions, mask)


@pytest.mark.parametrize("reduction", ["none", "sum"])
def test_an_infinite_upstream_gradient_reaches_every_leaf(reduction):
    crf, emissions, tags, mask = build(Case())
    loss = torch.inf * crf.nll(emissions, tags, mask, reduction).sum()
    assert not any(each.isfinite().any() for each in gradients(loss, crf, emissions))


def test_a_loss_scaler_skips_the_step_that_overflows():
    crf, emissions, tags, mask = build(Case(), torch.float32)
    optimizer, scaler = torch.optim.SGD(crf.parameters(), 0.1), torch.amp.GradScaler("cpu")
    moved = []
    for factor in [1e9, 1]:
        before = crf.transitions.clone()
        optimizer.zero_grad()
        scaler.scale(crf.nll((emissions * factor).half(), tags, mask)).backward()
        scaler.step(optimizer)
        scaler.update()
        moved.append(not torch.equal(crf.transitions, before))
    assert moved == [False, True]
    assert scaler.get_scale() == 2**15


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize(
    ("tag", "message"), [(2, "the given path is forbidden"), (3, "tags must be from 0 to 2")]
)
def test_faults_in_the_tags_raise_even_beside_a_nan(batch_first, tag, message):
    crf, emissions, tags, mask = build(Case(BIO), batch_first=batch_first)
    tags[(2, 3) if batch_first else (3, 2)] = tag
    emissions.data[0, 0, 0] = torch.nan
    with pytest.raises(ValueError, match=f"{message}.* at sequence 2, position 3"):
        crf.nll(emissions, tags, mask)


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda crf, x, y, m: crf(x, y.float()), TypeError, "tags must hold integers"),
        (lambda crf, x, y, m: crf(x, y, 2 * m), ValueError, "mask must hold booleans, or 0 and 1"),
        (lambda crf, x, y, m: crf(x, m), ValueError, "boolean tags must have shape"),
        (lambda crf, x, y, m: crf.decode(x * torch.nan), ValueError, "emissions must be finite"),
        (lambda crf, x, y, m: crf.marginals(x - torch.inf), ValueError, "no path is left"),
        (lambda crf, x, y, m: torch.vmap(crf.decode)(x[None]), RuntimeError, "vmap cannot map"),
        (
            lambda crf, x, y, m: functional.viterbi(x[0], x[0, :3], lengths=[1, 3]),
            ValueError,
            "pad",
        ),
        (lambda crf, x, y, m: crf.nbest(x, 0), ValueError, "n must be at least 1"),
        (lambda *_: CRF(4, constraints=BIO), ValueError, "constraints must have shape"),
        (lambda *_: CRF(3, constraints=[(0, 1)]), TypeError, "must be a Constraints"),
        (lambda *_: CRF(10**6), ValueError, "4,096 tags"),
    ],
)
def test_bad_input_is_explained(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(*build(Case()))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda crf: pickle.loads(pickle.dumps(crf))])
def test_a_copy_keeps_its_scores_and_constraints(clone):
    case = Case(BIO)
    crf, emissions, tags, mask = build(case)
    twin = clone(crf)
    crf.reset_parameters()
    assert twin.constraints == BIO
    assert_close(twin.nll(emissions, tags, mask, "none"), case.loss()[0])


def test_constraints_survive_loading_from_the_meta_device():
    case = Case(BIO)
    saved, emissions, tags, mask = build(case)
    with torch.device("meta"):
        crf = CRF(3, batch_first=True, constraints=BIO)
    assert crf.marginals(emissions.to("meta")).shape == emissions.shape
    crf.to_empty(device="cpu").load_state_dict(saved.state_dict())
    with torch.inference_mode():
        assert_close(crf.nll(emissions, tags, mask, "none"), case.loss()[0])


def test_the_kernels_read_tensors_in_place(monkeypatch):
    crf, emissions, tags, mask = build(Case())
    addresses, call = set(), dispatch.Call

    def spy(chain, batch, *sequences):
        addresses.update(each.ctypes.data for each in (batch.emissions, batch.tags, batch.mask))
        return call(chain, batch, *sequences)

    monkeypatch.setattr(dispatch, "Call", spy)
    crf.nll(emissions, tags, mask)
    assert addresses >= {emissions.data_ptr(), tags.data_ptr(), mask.data_ptr()}
    time_major = emissions.transpose(0, 1).contiguous()
    CRF(crf.num_tags).nll(time_major, tags.T, mask.T)
    assert time_major.data_ptr() in addresses


@pytest.mark.parametrize(
    ("count", "quota", "expected"), [(1, 8, []), (3, 8, [3, 3]), (3, 1.5, [2, 2])]
)
def test_threads_follow_torch_within_the_cpu_quota(monkeypatch, request, count, quota, expected):
    monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
    used, run_parts, before = [], threads.run_parts, torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(before))

    def spy(function, parts, cancel):
        used.append(parts)
        return run_parts(function, parts, cancel)

    monkeypatch.setattr(threads, "run_parts", spy)
    torch.set_num_threads(count)
    fastcrf.set_num_threads(2)
    crf, emissions = CRF(64, batch_first=True), torch.zeros(64, 64, 64)
    crf(emissions, torch.zeros(64, 64, dtype=torch.int64))
    crf.decode(emissions)
    fastcrf.LinearChain(np.zeros((64, 64))).viterbi(emissions.numpy())
    assert used == [*expected, 2]
