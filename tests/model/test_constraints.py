"""Model.with_constraints."""

import pickle

import numpy as np
import pytest

import fastcrf
from fastcrf import Constraints, LinearChain
from tests.oracle import Enumeration
from tests.samples import tagged, weights_of

X, Y = tagged(30)
ILL_FORMED = [["I-PER", *labels[1:]] for labels in Y]


@pytest.fixture(scope="module")
def free():
    return fastcrf.train(X, ILL_FORMED, start_end=True)


@pytest.mark.parametrize("form", ["name", "other order", "matrices"])
def test_the_same_weights_predict_the_best_well_formed_path(free, form):
    rules = Constraints.from_scheme(free.labels, "BIO")
    given = {
        "name": "BIO",
        "other order": Constraints.from_scheme(["B-ORG", *sorted(free.labels)], "BIO"),
        "matrices": Constraints(rules.transitions, rules.start, rules.end),
    }[form]
    model = pickle.loads(pickle.dumps(free.with_constraints(given)))
    assert (weights_of(model), model.history) == (weights_of(free), free.history)
    assert model.options.get("constraints") == ("BIO" if form == "name" else None)

    chain = LinearChain(free.chain.transitions, free.chain.start, free.chain.end, constraints=rules)
    for tokens in (each[:3] for each in X[:8]):
        truth = Enumeration(chain, free.emissions([tokens])[0])
        assert model.predict([tokens]) == [[free.labels[tag] for tag in truth.best()[1]]]
        np.testing.assert_allclose(model.predict_proba([tokens])[0], truth.expected_counts()[0])
        assert free.predict([tokens])[0][0] == "I-PER"  # as before


def test_none_takes_the_constraints_away(free):
    again = free.with_constraints("BIO").with_constraints(None)
    assert (again.predict(X), again.options) == (free.predict(X), free.options)


def test_a_label_that_the_scheme_shuts_out_is_named():
    model = fastcrf.train([[["a"], ["b"]]], [["O", "I-X"]])
    with pytest.warns(UserWarning, match=r"can never predict \['I-X'\]"):
        model.with_constraints("BIO")
    assert model.with_constraints("IOB1").predict([[["b"]]]) == [["I-X"]]


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ("BOI", ValueError, "scheme must be one of"),
        ("BMES", ValueError, "'I-PER' is not in the BMES scheme"),
        (Constraints(np.ones((2, 2))), ValueError, "for 2 labels, got 5"),
        (Constraints.from_scheme(["O"], "BIO"), ValueError, "not made for the labels"),
        (np.ones((5, 5)), TypeError, "a scheme's name or a Constraints"),
    ],
)
def test_constraints_that_do_not_fit_are_refused(free, given, error, message):
    with pytest.raises(error, match=message):
        free.with_constraints(given)


@pytest.mark.parametrize("algorithm", ["lbfgs", "l2sgd"])
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["O", "I-X", "E-X"], "token 1: the constraints forbid 'I-X' after 'O'"),
        (["E-X", "O", "O"], "token 0: the constraints forbid 'E-X' at the start of a sequence"),
        (["O", "O", "B-X"], "token 2: the constraints forbid 'B-X' at the end of a sequence"),
        ([None, "O", {"I-X", "E-X"}], r"token 2: .* any of \['I-X', 'E-X'\] after 'O'"),
        (["B-X", None, "E-Y"], "token 2: the constraints forbid 'E-Y' with the labels around it"),
    ],
)
def test_training_names_a_forbidden_label_and_the_remedy(algorithm, labels, message):
    X, y = [[["a"]] * 3] * 3, [["B-X", "I-X", "E-X"], labels, ["B-Y", "I-Y", "E-Y"]]
    with pytest.raises(ValueError, match=f"y, sequence 1, {message}; .*with_constraints"):
        fastcrf.train(X, y, constraints="BIOES", algorithm=algorithm)
