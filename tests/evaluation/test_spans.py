import itertools

import numpy as np
import pytest
from seqeval import scheme as strict
from seqeval.metrics import classification_report
from seqeval.metrics.sequence_labeling import get_entities

from fastcrf.chain.schemes import get_scheme
from fastcrf.chain.spans import SpanReader
from fastcrf.evaluation.spans import entity_scores

# seqeval lacks BMES, and knows BILOU only strictly, so those are spelled as BIOES for it.
AS_BIOES = str.maketrans("MLU", "IES")
PREFIXES = {"BIO": "BI", "IOB1": "BI", "BIOES": "BIES", "BILOU": "BILU", "BMES": "BMES"}
STRICT = {"BIO": strict.IOB2, "BIOES": strict.IOBES, "BILOU": strict.IOBES, "BMES": strict.IOBES}


def labels_of(scheme):
    return ["O", *(f"{prefix}-{kind}" for prefix in PREFIXES[scheme] for kind in "xy")]


def find_spans(labels, scheme=None):
    tags, lengths = np.arange(len(labels)), np.array([len(labels)])
    return SpanReader.of(labels).find(tags, lengths, scheme)


@pytest.mark.parametrize("scheme", PREFIXES)
def test_every_sequence_has_seqevals_spans(scheme):
    for labels in itertools.product(labels_of(scheme), repeat=4):
        spelled = [label.translate(AS_BIOES) for label in labels]
        assert find_spans(labels) == [(a, b + 1, kind) for kind, a, b in get_entities(spelled)]
        if scheme in STRICT:
            (entities,) = strict.Entities([spelled], STRICT[scheme]).entities
            expected = [(entity.start, entity.end, entity.tag) for entity in entities]
            assert find_spans(labels, get_scheme(scheme)) == expected


def test_strict_iob1_wants_b_only_after_its_own_type():
    labels = ["B-x", "O", "I-x", "B-x", "I-x", "B-y", "I-y"]
    assert find_spans(labels, get_scheme("IOB1")) == [(2, 3, "x"), (3, 5, "x")]


@pytest.mark.parametrize("scheme", [None, "BIO"])
def test_scores_are_seqevals(rng, scheme):
    truth, guess = rng.choice(labels_of("BIO"), (2, 200, 6)).tolist()
    options = {"mode": "strict", "scheme": strict.IOB2} if scheme else {}
    report = classification_report(truth, guess, output_dict=True, **options)
    scores = entity_scores(truth, guess, scheme=scheme)
    for name, ours in [("micro avg", scores), *scores.by_type.items()]:
        assert ours[:4] == pytest.approx(tuple(report[name].values()))


def test_no_entities_score_zero():
    assert entity_scores([["O"]], [["O"]]) == (0, 0, 0, 0, {})


@pytest.mark.parametrize(
    ("truth", "guess", "error", "message"),
    [
        ([["O"]], [["O"], ["O"]], ValueError, "got 1 and 2"),
        ([["O"]], [["O", "O"]], ValueError, "sequence 0 has 1 labels in y_true but 2"),
        ([["O"]], [["NOUN"]], ValueError, "y_pred, sequence 0: label 'NOUN' is not in"),
        (["O"], ["O"], TypeError, "expected lists of labels"),
    ],
)
def test_bad_input_is_refused(truth, guess, error, message):
    with pytest.raises(error, match=message):
        entity_scores(truth, guess)
