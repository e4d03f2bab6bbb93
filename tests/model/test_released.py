"""Files that released versions wrote. They must open, whole, for good."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import fastcrf
from tests.oracle import Enumeration
from tests.processes import output

FOLDER = Path(__file__).with_name("released")
LABELS = ["B-PER", "I-PER", "O"]
TOKENS = [{"word": "Ada", "v": [1.0, 0.0]}, {"word": "Lee"}, {"word": "sings", "v": [0.0, 2.0]}]


def unpickle(name):
    return pickle.loads((FOLDER / name).read_bytes())


def weights_in(name):
    """Each attribute's row of them, and the chain, as NumPy alone reads the file."""
    with np.load(FOLDER / name) as file:
        names = [
            bytes(name).decode() for name in np.split(file["names"], file["name_bounds"][1:-1])
        ]
        table = np.zeros((len(names), 3))
        owners = np.arange(len(names)).repeat(np.diff(file["feature_bounds"]))
        table[owners, file["feature_tags"]] = file["weights"]
        scores = file["transitions"], file["start"], file["end"]
    chain = fastcrf.LinearChain(*scores, constraints=fastcrf.Constraints.from_scheme(LABELS, "BIO"))
    return dict(zip(names, table, strict=True)), chain


@pytest.mark.parametrize(
    "open_model",
    [
        lambda: fastcrf.load(FOLDER / "v1.crf"),
        lambda: unpickle("v1-model.pickle"),
        lambda: unpickle("v1-estimator.pickle").model_,
    ],
    ids=["file", "pickle", "estimator"],
)
def test_version_1_predicts_from_the_weights_in_its_file(open_model):
    model = open_model()
    assert (model.labels, model.options["c2"], len(model.history)) == (LABELS, 0.1, 5)
    assert model.predict([TOKENS]) == [LABELS]

    row, chain = weights_in("v1.crf")
    emissions = [row["word:Ada"] + row["v:0"], row["word:Lee"], row["word:sings"] + 2 * row["v:1"]]
    expected = Enumeration(chain, emissions).expected_counts()[0]
    np.testing.assert_allclose(model.predict_proba([TOKENS])[0], expected, atol=1e-12)


def test_version_1_keeps_its_templates():
    assert fastcrf.load(FOLDER / "v1-templates.crf").predict([["Ada", "Lee", "sings"]]) == [LABELS]


@pytest.mark.parametrize(
    "open_model",
    [lambda: fastcrf.load(FOLDER / "v2.crf"), lambda: unpickle("v2-model.pickle")],
    ids=["file", "pickle"],
)
def test_version_2_keeps_its_lexicon_vectors_bias_and_tokenizer(open_model):
    """The lexicon has Bo Ek, the vector of hums is (1, 2.5), and the bias of O is -0.5."""
    model, (row, chain) = open_model(), weights_in("v2.crf")
    emissions = [row["Ul:B"], row["Ul:I"], row["Ul:O"] + row["Uv:0"] + 2.5 * row["Uv:1"]]
    expected = Enumeration(chain, np.add(emissions, [0, 0, -0.5])).expected_counts()[0]
    np.testing.assert_allclose(model.predict_proba([["Bo", "Ek", "Hums"]])[0], expected, atol=1e-6)
    assert model.extract(["Ada Lee! sings"])[0][0].text == "Ada Lee!"


def test_version_2_keeps_its_edge_features_and_the_syntax_of_its_patterns():
    """Its patterns are ``*:%m[0,0,"^.?"]`` and ``b``."""
    model, (row, chain) = fastcrf.load(FOLDER / "v2-edges.crf"), weights_in("v2-edges.crf")
    with np.load(FOLDER / "v2-edges.crf") as file:
        edges = np.zeros((len(row), 3, 3))
        owners = np.arange(len(row)).repeat(np.diff(file["edge_bounds"]))
        edges[owners, *file["edge_tags"].T] = file["edge_weights"]
    assert list(row) == ["*:A", "*:L", "*:s"]
    assert edges.any()
    expected = Enumeration(chain, list(row.values()), edges).expected_counts()[0]
    np.testing.assert_allclose(model.predict_proba([["Al", "Lu", "so"]])[0], expected, atol=1e-12)


def test_a_pickled_estimator_can_fit_again():
    crf = unpickle("v1-estimator.pickle")
    assert crf.training_log_.last_iteration["num"] == 5
    assert crf.fit([TOKENS], [LABELS]).predict_single(TOKENS) == LABELS


def test_a_pickled_chain_keeps_its_scores_and_constraints():
    chain = unpickle("v1-chain.pickle")
    assert chain.score(np.zeros((2, 3)), [0, 1]) == 1 + 10 + 200
    assert chain.constraints == fastcrf.Constraints.from_scheme(LABELS, "BIO")


def test_a_pickled_torch_layer_keeps_its_scores_and_constraints():
    torch = pytest.importorskip("torch")
    layer = torch.load(FOLDER / "v1-layer.pt", weights_only=False)
    assert layer.decode(torch.tensor([[[1.0, 9.0, 0.0]]])) == [[0]]
    assert layer.transitions.tolist() == np.arange(9).reshape(3, 3).tolist()


OTHER_SKLEARN = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
WORDS = [{"word": word} for word in ["Ada", "Lee", "sings"]]


@OTHER_SKLEARN
def test_a_pickled_pipeline_predicts_and_can_fit_again():
    pipeline, X = unpickle("v1-pipeline.pickle"), [["Ada", "Lee", "sings"]]
    assert sorted(pipeline[-1].attributes_) == ["U0:ada", "U0:lee", "U0:sings"]
    assert pipeline.predict(X).tolist() == [LABELS]
    assert pipeline.fit(X, [LABELS[::-1]]).predict(X).tolist() == [LABELS[::-1]]


@OTHER_SKLEARN
def test_a_pickled_grid_search_keeps_its_best_pipeline():
    """Its scorer opens too, but only the scikit-learn that pickled one is sure to run it."""
    search = unpickle("v1-grid-search.pickle")
    assert search.best_params_ == {"crf__c2": 0.1}
    assert search.predict([WORDS]).tolist() == [LABELS]


def test_a_pickled_tagger_keeps_its_model_and_its_current_sequence():
    tagger = unpickle("v1-tagger.pickle")
    assert tagger.tag() == LABELS
    before = tagger.probability(LABELS), tagger.marginal("O", 2)
    assert tagger.tag(WORDS) == LABELS
    assert (tagger.probability(LABELS), tagger.marginal("O", 2)) == pytest.approx(before)


def test_a_pickled_trainer_keeps_its_sequences_and_its_log():
    trainer = unpickle("v1-trainer.pickle")
    logged = trainer.logparser.last_iteration
    assert logged["scores"]["O"].f1 == 1
    trainer.train("", holdout=1)
    assert trainer.logparser.last_iteration["loss"] == pytest.approx(logged["loss"], rel=0.01)


def test_pickled_results_keep_their_types():
    results, model = unpickle("v1-results.pickle"), fastcrf.load(FOLDER / "v1.crf")
    ((span,),), ((best, _),) = results["spans"], results["nbest"]
    assert type(span) is type(model.predict_spans([WORDS])[0][0])
    assert (span.start, span.end, span.label, best.labels) == (0, 2, "PER", LABELS)
    assert results["history"] == model.history
    assert (results["scores"].f1, results["paths"].tags.tolist()) == (1, [0, 1, 2])
    assert results["items"].items() == [{f"word:{token['word']}": 1} for token in WORDS]
    assert isinstance(results["warning"], fastcrf.ConvergenceWarning)


def test_a_span_pickled_from_its_former_module_opens():
    pickled = b"cfastcrf.evaluation.spans\nSpan\n(I0\nI2\nVPER\nF0.5\ntR."
    assert pickle.loads(pickled)._asdict() == {
        "start": 0,
        "end": 2,
        "label": "PER",
        "probability": 0.5,
    }


def test_what_the_released_examples_import_is_still_there():
    code = """
    from fastcrf.data.corpus.plain_text import characters_of
    from fastcrf.data.demo_text import demo_sentences
    from fastcrf.data import demo_text
    print(*characters_of(["ab"])[1], demo_text.demo_sentences is demo_sentences)
    """
    assert output(code) == "B E True"
