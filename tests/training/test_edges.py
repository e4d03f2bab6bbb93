"""Edge features, against an objective that is written out here and summed by enumeration."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone

import fastcrf
from fastcrf.crfsuite import Tagger
from fastcrf.encoding import edges as edges_module
from fastcrf.sklearn import CRF, TokenFeatures
from fastcrf.training.objective import shard
from tests.corpora import CITATION_EDGES, CITATION_TEMPLATES
from tests.oracle import Enumeration, Recursion, loss_and_gradients

TIGHT = {"epsilon": 1e-9, "delta": 0.0}
LABELS = ["O", "B", "I"]


def data(rng, count=12, labels=LABELS, longest=4, kinds=2):
    """Attributes that start with e are for the edges. One has a value, which may be negative."""
    y = [[labels[i] for i in rng.integers(len(labels), size=rng.integers(longest + 1))]
         for _ in range(count)]  # fmt: skip

    def token():
        number = {"e": rng.choice([-1.5, 0.5, 2])} if rng.random() < 0.5 else {}
        return {f"w{rng.integers(3)}": 1, f"e{rng.integers(kinds)}": 1} | number

    return [[token() for _ in each] for each in y], y


def scores_of(model, tokens):
    """Emissions and edges, from the weights by name."""
    tag, count = {label: at for at, label in enumerate(model.labels)}, len(model.labels)
    emissions, edges = np.zeros((len(tokens), count)), np.zeros((len(tokens), count, count))
    for table, weights in [(emissions, model.state_features), (edges, model.edge_features)]:
        for (name, *labels), weight in weights.items():
            values = [token.get(name, 0) for token in tokens]
            table[:, *map(tag.get, labels)] += np.multiply(values, weight)
    edges[:1] = 0
    return emissions, edges


def objective(model, X, y, c1, c2, sample_weight=None, oracle=Enumeration):
    """Its value, and the gradient of its smooth part for each attribute's pairs of labels."""
    chain, count = model.chain, len(model.labels)
    weights = [*model.state_features.values(), *model.edge_features.values()]
    weights = np.concatenate([weights, chain.transitions.ravel(), chain.start, chain.end])
    total, slopes = c1 * abs(weights).sum() + c2 * weights @ weights, {}
    for tokens, truth, weight in zip(X, y, sample_weight or [1] * len(X), strict=True):
        if tokens:
            sets = [t if isinstance(t, set) else model.labels if t is None else [t] for t in truth]
            allowed = np.array([[label in each for label in model.labels] for each in sets])
            emissions, edges = scores_of(model, tokens)
            loss, (*_, by_step) = loss_and_gradients(oracle, chain, emissions, allowed, edges)
            total += weight * loss
            for token, slope in zip(tokens, by_step, strict=True):
                for name in [name for name in token if name[0] == "e"]:
                    slopes.setdefault(name, np.zeros((count, count)))[:] += (
                        weight * token[name] * slope
                    )
    return total, slopes


def assert_optimal(model, X, y, c1, c2, sample_weight=None, oracle=Enumeration, tolerance=1e-5):
    """For a model in which every edge feature could have a weight."""
    total, slopes = objective(model, X, y, c1, c2, sample_weight, oracle)
    assert model.history[-1].loss == pytest.approx(total, rel=1e-6)
    found = model.edge_features
    for name, slope in slopes.items():
        pairs = itertools.product(model.labels, repeat=2)
        weights = np.reshape([found.get((name, *pair), 0) for pair in pairs], slope.shape)
        pull = np.where(weights, c1 * np.sign(weights), np.clip(-slope, -c1, c1))
        np.testing.assert_allclose(slope + 2 * c2 * weights + pull, 0, atol=tolerance)
    assert found


def fit(X, y, **options):
    options = {"c2": 0.1, "all_possible_transitions": True} | TIGHT | options
    return fastcrf.train(X, y, edge_attributes=["e"], **options)


@pytest.mark.parametrize("c1", [0, 0.2])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_the_fit_ends_at_the_optimum(rng, each_isa, c1, n_jobs):
    X, y = data(rng)
    assert_optimal(fit(X, y, c1=c1, n_jobs=n_jobs), X, y, c1, 0.1)


def test_so_it_does_with_constraints_partial_labels_and_weights(rng, each_isa):
    y = [["B", "I", "O"], ["O"], [None, "I"], [{"B", "O"}, "B", None], ["O", "B"], [None] * 2]
    X = [[{"w": 1, f"e{rng.integers(2)}": rng.normal()} for _ in labels] for labels in y]
    weights = [1, 2, 0.5, 3, 1, 1]
    model = fit(X, y, constraints="BIO", start_end=True, sample_weight=weights)
    assert_optimal(model, X, y, 0, 0.1, weights)


@pytest.mark.parametrize("num_labels", [2, 9, 20, 45])
def test_so_it_does_at_any_width_and_in_many_blocks(rng, each_isa, monkeypatch, num_labels):
    monkeypatch.setattr(shard, "BLOCK_EDGES", 30 * num_labels**2)
    X, y = data(rng, 14, range(num_labels), longest=12, kinds=15)
    model = fit(X, y, c1=0.03, c2=0.5, epsilon=1e-6)
    assert_optimal(model, X, y, 0.03, 0.5, oracle=Recursion, tolerance=1e-3)


def test_pairs_of_more_than_256_labels_keep_their_labels(rng, tmp_path):
    X, y = [[{"w": 1}, {f"e{tag % 3}": 1}] for tag in range(3)], [[299, 298], [0, 299], [257, 1]]
    model = fit(X, y, labels=range(300), all_possible_transitions=False, max_iterations=3)
    model.save(tmp_path / "model")
    assert fastcrf.load(tmp_path / "model").edge_features == model.edge_features
    assert set(model.edge_features) == {("e0", 299, 298), ("e1", 0, 299), ("e2", 257, 1)}
    total, _ = objective(model, X, y, 0, 0.1, oracle=Recursion)
    assert model.history[-1].loss == pytest.approx(total, rel=1e-5)


@pytest.mark.parametrize("min_freq", [0, 3])
def test_only_the_pairs_that_occur_get_a_weight(rng, min_freq):
    X, y = data(rng, 20, range(5))
    counts = {}
    for tokens, labels in zip(X, y, strict=True):
        for token, pair in zip(tokens[1:], itertools.pairwise(labels), strict=True):
            for name in [name for name in token if name[0] == "e"]:
                counts[name, *pair] = counts.get((name, *pair), 0) + abs(token[name])
    model = fit(X, y, all_possible_transitions=False, min_freq=min_freq)
    assert set(model.edge_features) == {key for key, count in counts.items() if count >= min_freq}
    assert 0 < len(model.edge_features) < 3 * 25
    assert any(name == "e0" for name, _ in model.state_features)


def test_a_b_line_learns_what_state_features_cannot():
    """The label flips at each x, so no token says anything of its own label."""
    X = [["s", *each] for each in itertools.product("xo", repeat=4)]
    y = [[each[:t].count("x") % 2 for t in range(1, 6)] for each in X]
    assert fastcrf.train(X, y, templates="U:%x[0,0]\nB", c2=0.01).predict(X) != y
    model = fastcrf.train(X, y, templates="U:%x[0,0]\nB:%x[0,0]", c2=0.01)
    assert model.predict(X) == y
    assert {name[0] for name, _ in model.state_features} == {"U"}
    assert set(model.edge_features) == {("B:x", 0, 1), ("B:x", 1, 0), ("B:o", 0, 0), ("B:o", 1, 1)}
    assert not model.transition_features


def test_every_form_of_input_gives_the_same_model(rng):
    y = [rng.integers(3, size=4).tolist() for _ in range(6)]
    arrays = [rng.normal(size=(4, 2)) for _ in y]
    options = {"all_possible_states": True, "all_possible_transitions": True} | TIGHT
    forms = [
        (arrays, "1"),
        ([scipy.sparse.csr_array(each) for each in arrays], "1"),
        ([pd.DataFrame(each, columns=["a", "e"]) for each in arrays], "e"),
        ([[{"v": row} for row in each] for each in arrays], "v:1"),
    ]
    dicts = [[{"a": a, "e": e} for a, e in each] for each in arrays]
    expected = fastcrf.train(dicts, y, edge_attributes=["e"], **options).predict_proba(dicts)
    for X, start in forms:
        model = fastcrf.train(X, y, edge_attributes=[start], **options)
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)


@pytest.fixture(params=[1 << 21, 20], ids=["at once", "in parts"])
def case(request, monkeypatch, rng):
    monkeypatch.setattr(edges_module, "EDGE_CELLS", request.param)
    X, y = data(rng)
    model = fit(X, y, max_iterations=5).with_constraints("BIO").with_bias({"O": 0})
    X = [each for each in data(rng)[0] if each]
    return model, X, [Enumeration(model.chain, *scores_of(model, tokens)) for tokens in X]


def named(model, path):
    return [model.labels[tag] for tag in path]


def test_every_predict_method_counts_the_edges(case):
    model, X, oracles = case
    assert model.predict([[], *X]) == [[], *(named(model, each.best()[1]) for each in oracles)]
    results = model.predict_proba(X), model.predict_nbest(X, 3), model.predict_spans(X)
    for tokens, oracle, marginals, nbest, spans in zip(X, oracles, *results, strict=True):
        np.testing.assert_allclose(marginals, oracle.expected_counts()[0], atol=1e-12)
        np.testing.assert_allclose(
            model.edges([tokens])[0], scores_of(model, tokens)[1], atol=1e-12
        )
        for (labels, chance), (score, path) in zip(nbest, oracle.ranked()[:3], strict=True):
            assert labels == named(model, path)
            assert chance == pytest.approx(np.exp(score - oracle.log_partition))
        texts = ["".join(named(model, path)) + "O" for path in oracle.paths]
        for start, end, _, chance in spans:
            span = "B" + "I" * (end - start - 1)
            has_it = [text[start:end] == span and text[end] != "I" for text in texts]
            assert chance == pytest.approx(oracle.probabilities[has_it].sum())


def test_known_labels_steer_the_edges_too(case):
    model, X, oracles = case
    known = [["B"] + [None] * (len(tokens) - 1) for tokens in X]
    paths = [[named(model, path) for _, path in each.ranked()] for each in oracles]
    assert model.predict(X, known=known) == [next(p for p in own if p[0] == "B") for own in paths]


def test_an_explanation_has_each_edge_features_part(case):
    model, X, oracles = case
    tokens, oracle = max(zip(X, oracles, strict=True), key=lambda pair: len(pair[0]))
    score, path = oracle.best()
    labels, weights = named(model, path), model.edge_features
    for t, (_, best, other) in enumerate(model.explain(tokens)):
        changed = [*path[:t], model.labels.index(other.label), *path[t + 1 :]]
        gap = best.score + best.transitions - other.score - other.transitions
        assert gap == pytest.approx(score - oracle.score(changed))
        expected = {
            word + name: value * weights[name, labels[at - 1], labels[at]]
            for word, at in [("", t), ("next ", t + 1)]
            for name, value in (tokens[at].items() if 0 < at < len(tokens) else [])
            if name[0] == "e"
        }
        assert best.edges == pytest.approx(expected)
        assert f"with {next(iter(best.edges))} " in str(best)


def test_the_tagger_counts_the_edges(case, tmp_path):
    model, X, oracles = case
    model.save(tmp_path / "model")
    (tagger := Tagger()).open(tmp_path / "model")
    tagger.dump(tmp_path / "dump")
    assert (tmp_path / "dump").read_text().count("(2) e") == len(model.edge_features)
    for tokens, oracle in zip(X, oracles, strict=True):
        labels = tagger.tag(tokens)
        assert labels == named(model, oracle.best()[1])
        assert tagger.probability(labels) == pytest.approx(oracle.probabilities.max())
        last = oracle.expected_counts()[0][-1, 0]
        assert tagger.marginal(model.labels[0], len(tokens) - 1) == pytest.approx(last)


def test_held_out_scores_count_the_edges(rng, monkeypatch):
    monkeypatch.setattr(edges_module, "EDGE_CELLS", 50)
    (X, y), (X_dev, y_dev) = data(rng), data(rng)
    model = fit(X, y, X_dev=X_dev, y_dev=y_dev, max_iterations=3)
    assert model.history[-1].dev_loss == pytest.approx(objective(model, X_dev, y_dev, 0, 0)[0])


def test_a_warm_start_keeps_its_edge_features_under_new_labels(rng):
    X, y = data(rng)
    first = fit(X, y)
    options = {"warm_start": pickle.loads(pickle.dumps(first)), "c2": 0.1} | TIGHT
    again = fastcrf.train(X, y, **options, labels=first.labels[::-1], max_iterations=1)
    assert again.edge_features == pytest.approx(first.edge_features, abs=1e-5)
    X, y = data(rng, labels=["new", *LABELS], kinds=3)
    assert_optimal(fastcrf.train(X, y, **options, all_possible_transitions=True), X, y, 0, 0.1)


def test_a_warm_start_drops_the_edge_features_that_are_no_longer_asked_for(rng):
    X, y = data(rng)
    warm = fastcrf.train(X, y, warm_start=fit(X, y), edge_attributes=["e1"])
    assert {name for name, _, _ in warm.edge_features} == {"e1"}
    assert not fastcrf.train(
        X, y, warm_start=warm, edge_attributes=[], algorithm="ap"
    ).edge_features


def stepping(rng, change):
    """The label moves on where a number is high."""
    numbers = rng.normal(size=(60, 20))
    y = ((numbers + 0.5 * rng.normal(size=numbers.shape) > 0.3).cumsum(axis=1) % 3).tolist()
    return [[{"bias": 1, "e": each} for each in row] for row in change(numbers).tolist()], y


@pytest.mark.parametrize(("scale", "offset"), [(1, 30), (1, -500), (1e4, 1e6), (1e-5, 0)])
def test_without_penalties_the_units_and_offset_of_a_number_do_not_matter(scale, offset):
    def loss(change):
        X, y = stepping(np.random.default_rng(0), change)
        options = {"edge_attributes": ["e"], "all_possible_transitions": True, "start_end": True}
        return fastcrf.train(X, y, c2=0, **options).history[-1].loss

    assert loss(lambda z: z * scale + offset) == pytest.approx(loss(np.array), rel=1e-3)


@pytest.mark.parametrize("added", [1e4, 1e4 * np.eye(60, 20, 19)], ids=["offset", "outlier"])
def test_a_range_that_a_fit_may_not_cope_with_is_pointed_out(rng, added):
    with pytest.warns(fastcrf.ConvergenceWarning, match=r"\['e'\] have an outlier or an offset"):
        fit(*stepping(rng, lambda numbers: numbers + added), max_iterations=1)


def test_the_estimator_takes_edge_attributes(rng):
    X, y = data(rng)
    crf = clone(CRF(edge_attributes=["e"], c2=0.1, all_possible_transitions=True, **TIGHT))
    assert_optimal(crf.fit(X, y).model_, X, y, 0, 0.1)
    assert crf.edge_features_ == crf.model_.edge_features


def test_no_step_holds_every_tokens_pairs_of_labels(rng):
    """Nearly every token has a context of its own, so they would take 400 MB in float32."""
    y = rng.integers(100, size=(500, 20)).tolist()
    X = [[[f"e{rng.integers(10**6)}"] for _ in labels] for labels in y]
    tracemalloc.start()
    fastcrf.train(X, y, edge_attributes=["e"], max_iterations=1, n_jobs=1).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize("algorithm", ["l2sgd", "ap", "pa", "arow"])
def test_an_online_algorithm_refuses(rng, algorithm):
    X, y = data(rng)
    ways = {"edge_attributes": ["e"]}, {"templates": "B:%x[0,0]"}, {"warm_start": fit(X, y)}
    for options in ways:
        with pytest.raises(ValueError, match=f"'{algorithm}' cannot learn edge features"):
            fastcrf.train(X, y, algorithm=algorithm, **options)


def test_mistakes_are_explained(rng):
    X, y = data(rng)
    with pytest.warns(UserWarning, match=r"no attribute starts with \['f'\]"):
        fastcrf.train(X, y, edge_attributes=["e", "f"])
    with pytest.raises(TypeError, match="edge_attributes must be a list of the starts"):
        fastcrf.train(X, y, edge_attributes=iter(["e"]))
    with pytest.warns(UserWarning, match="no edge feature.*two labelled tokens in a row"):
        fastcrf.train([[["e"]] * 3], [["A", None, "B"]], edge_attributes=["e"])
    with pytest.raises(ValueError, match="edge"):
        TokenFeatures("U:%x[0,0]\nB:%x[0,0]").fit([["a"]])
    with pytest.raises(ValueError, match="turn all_possible_transitions off"):
        fit([[[f"e{n}"] for n in range(300)]], [[0] * 300], labels=range(1000))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edges", "objective", "right"),
    [("", 1406.24, 153), (CITATION_EDGES, 961.72, 171)],
    ids=["U", "B"],
)
def test_citations_reach_wapitis_objective_and_its_result(corpora, edges, objective, right):
    """Its objectives are after 100 iterations. Of 314 references, a few change at each one."""
    model = fastcrf.train(
        *fastcrf.read_corpus(corpora / "citations" / "train.txt"), c1=0.05, c2=0.1,
        templates=CITATION_TEMPLATES + edges, all_possible_states=True,
        all_possible_transitions=True, max_iterations=100,
    )  # fmt: skip
    assert model.history[-1].loss <= objective
    X, y = fastcrf.read_corpus(corpora / "citations" / "test.txt")
    assert sum(map(list.__eq__, model.predict(X), y)) == pytest.approx(right, abs=4)
