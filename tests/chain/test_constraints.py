import itertools
import re

import numpy as np
import pytest

from fastcrf import Constraints

# Each scheme's prefixes, and one well-formed span of type x as a regular expression.
GRAMMARS = {
    "BIO": ("BI", "Bx(Ix)*"),
    "IOB1": ("BI", "Ix([BI]x)*"),
    "BIOES": ("BIES", "Sx|Bx(Ix)*Ex"),
    "BILOU": ("BILU", "Ux|Bx(Ix)*Lx"),
    "BMES": ("BMES", "Sx|Bx(Mx)*Ex"),
}


@pytest.mark.parametrize("scheme", GRAMMARS)
def test_a_scheme_allows_exactly_its_well_formed_sequences(scheme):
    prefixes, span = GRAMMARS[scheme]
    labels = ["O", *(f"{prefix}-{kind}" for kind in "xy" for prefix in prefixes)]
    grammar = re.compile(f"(O|{span}|{span.replace('x', 'y')})*")
    rules = Constraints.from_scheme(labels, scheme)
    for length in (1, 2, 3, 4):
        for path in itertools.product(range(len(labels)), repeat=length):
            moves = [rules.transitions[pair] for pair in itertools.pairwise(path)]
            allowed = rules.start[path[0]] and rules.end[path[-1]] and all(moves)
            text = "".join(labels[tag] for tag in path).replace("-", "")
            assert allowed == bool(grammar.fullmatch(text)), text


def test_labels_may_be_spelled_in_the_usual_ways():
    expected = Constraints.from_scheme(["O", "B-a", "I-a", "I-b"], "BIO")
    for labels in [
        ["O", "B_a", "I_a", "I_b"],
        ["O", "B", "I", "I-b"],
        np.array(["O", "B-creative-work", "I-creative-work", "I-creative"]),
        {3: "I-b", 0: "O", 1: "B-a", 2: "I-a"},
    ]:
        assert Constraints.from_scheme(labels, "iob2") == expected


def test_the_edges_default_to_allowed():
    rules = Constraints(np.eye(2))
    assert rules.start.all()
    assert rules.end.all()


@pytest.mark.parametrize(
    ("labels", "scheme", "error", "message"),
    [
        (["O", "E-a"], "BIO", ValueError, "'E-a' is not in the BIO scheme"),
        (["O", "BAD"], "BIO", ValueError, "'BAD' is not in"),
        (["O", ""], "BIO", ValueError, "'' is not in"),
        ([0, 1], "BIO", TypeError, "strings, got 0"),
        (["O"], "BOI", ValueError, "one of BIO, IOB1"),
        ([], "BIO", ValueError, "got 0"),
        ({"O": 0}, "BIO", ValueError, "tags 0 to 0 as its keys"),
        ({"O", "B"}, "BIO", TypeError, "no order"),
    ],
)
def test_labels_outside_the_scheme_are_refused(labels, scheme, error, message):
    with pytest.raises(error, match=message):
        Constraints.from_scheme(labels, scheme)


def test_scores_are_not_mistaken_for_flags():
    with pytest.raises(ValueError, match=r"transitions\[0, 1\] is -10000"):
        Constraints([[0, -10000], [0, 0]])
