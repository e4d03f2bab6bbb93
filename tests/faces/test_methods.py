"""Every method of the layer, on each of its faces, against enumeration."""

import inspect
import re
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastcrf
import fastcrf.jax
from fastcrf.chain import dispatch
from fastcrf.torch import CRF, functional
from tests.faces.faces import EDGES, FACES, FRAMEWORKS, enumerated
from tests.framework_case import BIO, Case
from tests.oracle import Enumeration

# PyTorch's forward mode sets off one of its own deprecation warnings.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")

CASE = Case(BIO)
CALLS = {
    "nll": ("nll", CASE.tags),
    "partial nll": ("nll", CASE.candidates),
    "score": ("score", CASE.tags),
    "partial score": ("score", CASE.candidates),
    "nbest": ("nbest", 3),
} | {
    name: (name,) for name in ["log_partition", "entropy", "marginals", "pair_marginals", "viterbi"]
}


def each(name, choices):
    return pytest.mark.parametrize(name, choices.values(), ids=choices)


with_and_without_edges = each("scores", {"plain": CASE.scores, "edges": [*CASE.scores, EDGES]})


def as_numpy(array):
    return np.asarray(array.detach() if hasattr(array, "detach") else array)


def method_on(face, name, *arguments):
    """A function of the scores alone."""
    arguments = [face.array(x) if isinstance(x, np.ndarray) else x for x in arguments]
    method, mask = face.method(name, *arguments), face.array(CASE.mask)
    return lambda *scores: method(*[*scores, None][:5], mask)


def numbers_from(face, call):
    """Likewise, and of the best paths only their scores."""
    method = method_on(face, *call)
    return lambda *scores: getattr(found := method(*scores), "scores", found)


def oracles(scores):
    edges = [None] * 5 if len(scores) == 4 else map(np.compress, CASE.mask, scores[4], [0] * 5)
    kept = map(np.compress, CASE.mask, scores[0], [0] * 5)
    return list(map(Enumeration, [CASE.chain] * 5, kept, edges))


def test_the_faces_have_the_same_methods():
    members = inspect.getmembers(fastcrf.LinearChain, inspect.isfunction)
    names = {name for name, _ in members if name[0] != "_"} - {"nll_and_grad"}
    assert names == set(functional.__all__) == set(fastcrf.jax.__all__) - {"Paths"}
    for name in names:
        torchs, jaxs, modules = (
            list(inspect.signature(getattr(face, name)).parameters)
            for face in (functional, fastcrf.jax, CRF)
        )
        assert torchs == [{"key": "generator"}.get(each, each) for each in jaxs]
        assert "edges" in modules


@each("face", FACES)
@each("call", CALLS)
@with_and_without_edges
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_results(face, call, scores, precision):
    with face.precision(precision):
        found = numbers_from(face, call)(*[face.array(each.astype(precision)) for each in scores])
    tolerance = 3e-6 if precision == np.float32 else 1e-12
    assert_allclose(as_numpy(found), enumerated(call[0], call[1:], *scores), tolerance, tolerance)


@each("face", FACES)
@with_and_without_edges
def test_paths_and_spans(face, scores):
    scores = [scores[0] + [0, 1, 3], *scores[1:]]  # for more and longer spans
    given = [face.array(each.astype(np.float32)) for each in scores]
    best, ranked, draws = (
        as_numpy(getattr(found := method_on(face, *call)(*given), "tags", found))
        for call in [("viterbi",), ("nbest", 2), ("sample", 20_000)]
    )
    spans = method_on(face, "spans", ["O", "B-x", "I-x"])(*given)
    assert sum(map(len, spans)) >= 3

    for b, (kept, truth) in enumerate(zip(CASE.mask, oracles(scores), strict=True)):
        assert (np.vstack([best[b], ranked[b], draws[b]])[:, ~kept] == fastcrf.IGNORE).all()
        assert_array_equal(best[b, kept], truth.best()[1])
        for path, (score, _) in zip(ranked[b], truth.ranked(), strict=False):
            assert truth.score(path[kept]) == score
        counts = Counter(map(tuple, draws[b][:, kept].tolist()))
        shares = [counts[path] / 20_000 for path in truth.paths]
        assert_allclose(shares, truth.probabilities, atol=0.015)

        def spans_of(path, positions=np.flatnonzero(kept)):  # noqa: B008
            runs = re.finditer("BI*", "".join("OBI"[tag] for tag in path))
            return [(positions[run.start()], positions[run.end() - 1] + 1, "x") for run in runs]

        assert [span[:3] for span in spans[b]] == spans_of(truth.best()[1])
        for span in spans[b]:
            has_it = [span[:3] in spans_of(path) for path in truth.paths]
            assert span.probability == pytest.approx(truth.probabilities[has_it].sum(), abs=1e-5)


def slope(call, scores, rates):
    """Of the enumerated answer, by central differences."""
    up, down = (
        enumerated(call[0], call[1:], *(x + step * v for x, v in zip(scores, rates, strict=True)))
        for step in (1e-5, -1e-5)
    )
    return np.subtract(up, down, out=np.zeros_like(up), where=up > -np.inf) / 2e-5


@each("face", FRAMEWORKS)
@each("call", CALLS)
@with_and_without_edges
def test_first_derivatives_in_both_modes(rng, face, call, scores):
    scores = [each + 0.01 * rng.standard_normal(each.shape) for each in scores]  # so no paths tie
    rates = [rng.standard_normal(each.shape) for each in scores]
    expected = slope(call, scores, rates)
    cotangent = rng.standard_normal(expected.shape)

    def both_ways(scores, rates, cotangent):
        function = numbers_from(face, call)
        return face.jvp(function, scores, rates)[1], face.vjp(function, *scores)[1](cotangent)

    with face.precision(np.float64):
        given = (tuple(map(face.array, each)) for each in (scores, rates))
        tangent, gradients = face.run(both_ways, *given, face.array(cotangent))
    assert_allclose(as_numpy(tangent), expected, atol=1e-7)
    found = sum(np.vdot(as_numpy(g), v) for g, v in zip(gradients, rates, strict=True))
    assert found == pytest.approx(np.vdot(cotangent, expected), abs=1e-7)


@each("face", {name: FRAMEWORKS[name] for name in ["torch functions", "jax"]})
@each("call", {name: CALLS[name] for name in ["nll", "partial nll", "log_partition"]})
def test_second_derivatives(rng, face, call):
    scores, weights = [*CASE.scores, EDGES], CASE.weights
    one, other = ([rng.standard_normal(each.shape) for each in scores] for _ in range(2))
    up, down = ([x + h * v for x, v in zip(scores, other, strict=True)] for h in (1e-4, -1e-4))
    expected = weights @ (slope(call, up, one) - slope(call, down, one)) / 2e-4

    def both_ways(scores, rates):
        def gradients(*scores):
            return face.vjp(numbers_from(face, call), *scores)[1](face.array(weights))

        return face.jvp(gradients, scores, rates)[1], face.vjp(gradients, *scores)[1](rates)

    with face.precision(np.float64):
        products = face.run(both_ways, *(tuple(map(face.array, x)) for x in (scores, other)))
    for product in products:
        found = sum(np.vdot(as_numpy(g), v) for g, v in zip(product, one, strict=True))
        assert found == pytest.approx(expected, rel=1e-5)


@each("face", FRAMEWORKS)
@each("call", {name: CALLS[name] for name in ["nll", "entropy", "marginals", "nbest"]})
@pytest.mark.parametrize("maps_chain", [False, True], ids=["shared chain", "own chains"])
def test_vmap_gives_each_elements_answer(rng, monkeypatch, face, call, maps_chain):
    axes = 0, 0 if maps_chain else None, None, None, 0
    elements = [[*CASE.scores, EDGES] for _ in range(3)]
    for element in elements:
        for which in (0, 1, 4) if maps_chain else (0, 4):
            element[which] = element[which] + rng.standard_normal(element[which].shape)
    stacked = [
        x[0] if axis is None else np.stack(x) for axis, *x in zip(axes, *elements, strict=True)
    ]
    sizes, call_class = [], dispatch.Call
    monkeypatch.setattr(dispatch, "Call", lambda *a: sizes.append(a[1].size) or call_class(*a))

    with face.precision(np.float64):
        mapped = face.vmap(numbers_from(face, call), axes)
        found = as_numpy(face.run(mapped, *map(face.array, stacked)))
    assert_allclose(found, [enumerated(call[0], call[1:], *x) for x in elements], atol=1e-12)
    assert sizes == ([5, 5, 5] if maps_chain else [15])


@each("face", {name: FRAMEWORKS[name] for name in ["torch functions", "jax"]})
@each("call", {name: CALLS[name] for name in ["nll", "entropy", "marginals"]})
def test_vmap_inside_and_outside_a_gradient(rng, face, call):
    elements = [[x + rng.standard_normal(x.shape), *CASE.scores[1:]] for x in [CASE.emissions] * 2]
    rates = [np.zeros((5, 4, 3)), *(rng.standard_normal(x.shape) for x in CASE.scores[1:])]
    slopes = np.array([slope(call, element, rates) for element in elements])
    cotangents = rng.standard_normal(slopes.shape)

    def both_ways(emissions, cotangents, *chain):
        function, shared = numbers_from(face, call), [None] * 3

        def pull_back(emissions, cotangent, *chain):
            return face.vjp(function, emissions, *chain)[1](cotangent)[1:]

        inside = face.vjp(face.vmap(function, (0, *shared)), emissions, *chain)[1](cotangents)[1:]
        return inside, face.vmap(pull_back, (0, 0, *shared))(emissions, cotangents, *chain)

    with face.precision(np.float64):
        given = np.stack([x[0] for x in elements]), cotangents, *CASE.scores[1:]
        summed, own = face.run(both_ways, *map(face.array, given))
    for element in range(2):
        found = sum(np.vdot(as_numpy(g[element]), v) for g, v in zip(own, rates[1:], strict=True))
        assert found == pytest.approx(np.vdot(cotangents[element], slopes[element]), abs=1e-7)
    for total, terms in zip(summed, own, strict=True):
        assert_allclose(as_numpy(total), as_numpy(terms).sum(0), atol=1e-12)


@each("face", FRAMEWORKS)
@each("call", {name: CALLS[name] for name in ["nll", "score", "entropy", "marginals"]})
def test_a_nan_edge_spoils_its_own_sequence_and_the_chain_while_training(face, call):
    scores = [each.astype(np.float32) for each in (*CASE.scores, EDGES)]
    scores[4][1, 2, 0, 1] = np.nan
    found, pull_back = face.vjp(numbers_from(face, call), *map(face.array, scores))
    by_token, *chain, by_edge = map(
        as_numpy, pull_back(face.array(np.ones(found.shape, np.float32)))
    )
    for each in as_numpy(found), by_token, by_edge:
        assert np.isnan(each.reshape(5, -1)).any(axis=1).tolist() == [0, 1, 0, 0, 0]
    assert all(np.isnan(each.flat[0]) for each in chain)


@each("face", FACES)
@pytest.mark.parametrize("name", ["marginals", "viterbi"])
def test_it_is_an_error_at_inference(face, name):
    scores = [each.astype(np.float32) for each in (*CASE.scores, EDGES)]
    scores[4][1, 2, 0, 1] = np.nan
    with pytest.raises(Exception, match=r"edges must be finite .* at sequence 1, position 2"):
        as_numpy(numbers_from(face, [name])(*map(face.array, scores)))


@each("face", FACES)
def test_edges_of_the_wrong_shape_are_explained(face):
    with pytest.raises(ValueError, match=r"edges must have shape \(., ., 3, 3\), a K x K matrix"):
        method_on(face, "viterbi")(*map(face.array, [*CASE.scores, EDGES[:, 1:]]))


@each("face", {"torch": (functional, FACES["torch functions"]), "jax": (fastcrf.jax, FACES["jax"])})
@pytest.mark.parametrize("batch_shape", [(), (0,), (2, 3)])
def test_the_functions_take_any_batch_axes_and_lengths(face, batch_shape):
    module, array = face[0], face[1].array
    emissions = np.broadcast_to(np.log(np.float32([0.25, 0.75])), (*batch_shape, 3, 2)).copy()
    scores = array(emissions), array(np.zeros((2, 2), np.float32))
    options = {"lengths": array(np.full(batch_shape, 2))}
    expected = np.exp(emissions) * [[1], [1], [0]]
    assert_allclose(as_numpy(module.marginals(*scores, **options)), expected, atol=1e-6)
    assert module.nbest(scores[0], 4, scores[1], **options).tags.shape == (*batch_shape, 4, 3)
    spans = module.spans(scores[0], ["O", "I-x"], scores[1], **options)
    expected = np.empty(batch_shape, object)
    expected.fill([(0, 2, "x", pytest.approx(0.75**2))])
    assert spans == expected.tolist()
