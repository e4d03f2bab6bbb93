"""The layer's entities. tests/model/test_spans.py has their probabilities in every scheme."""

import numpy as np
import pytest

from fastcrf import LinearChain
from tests.chain.checks import random_chain
from tests.oracle import Enumeration

LABELS = ["O", "B-a", "I-a"]


@pytest.mark.parametrize("detour", [0, 2000], ids=["scaled", "log space"])
def test_a_span_over_a_hole_with_edges(rng, dtype, detour):
    chain = LinearChain(rng.standard_normal((3, 3)), [0, 0, -np.inf])
    emissions = np.array([[9, 9, 9], [0, 4, detour], [9, 9, 9], [0, 0, 4], [4, 0, 0]], dtype)
    edges, mask = rng.standard_normal((5, 3, 3)).astype(dtype), np.array([0, 1, 0, 1, 1], bool)
    truth = Enumeration(chain, emissions[mask], edges[mask])
    has_it = [path[:2] == (1, 2) and path[2] != 2 for path in truth.paths]
    expected = 1, 4, "a", pytest.approx(truth.probabilities[has_it].sum(), abs=1e-6)
    assert chain.spans(emissions, LABELS, mask=mask, edges=edges) == [expected]


def test_every_layout_counts_from_each_sequences_first_row(rng):
    chain, emissions = random_chain(rng, 3), 3 * rng.standard_normal((4, 6, 3))
    lengths = np.array([6, 0, 2, 5])
    mask = np.arange(6) < lengths[:, None]
    expected = [chain.spans(rows[kept], LABELS) for rows, kept in zip(emissions, mask, strict=True)]
    assert all(expected[::3])
    assert chain.spans(emissions, LABELS, lengths=lengths) == expected
    assert chain.spans(emissions, dict(enumerate(LABELS)), mask=mask) == expected
    assert chain.spans(emissions[mask], LABELS, lengths=lengths) == expected
    assert chain.spans(emissions[:0], LABELS) == chain.spans(emissions[0, :0], LABELS) == []


@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [
        (LABELS[:2], ValueError, "a label for each of 3 tags, got 2"),
        (set(LABELS), TypeError, "got a set"),
        (dict(zip(LABELS, range(3), strict=True)), ValueError, "the tags 0 to 2 as its keys"),
    ],
)
def test_labels_that_do_not_fit_are_explained(labels, error, message):
    with pytest.raises(error, match=message):
        LinearChain(np.zeros((3, 3))).spans(np.zeros((2, 3)), labels)


def test_a_type_that_looks_like_a_prefix_is_read_as_its_neighbours_are():
    spans = LinearChain(np.zeros((5, 5))).spans(np.eye(5), ["T-B", "T-I", "O", "M-B", "M-I"])
    assert [span[:3] for span in spans] == [(0, 2, "T"), (3, 5, "M")]


def test_labels_come_back_as_they_were_given():
    labels = [("N", "sg"), ("V", "pl")]
    assert [span.label for span in LinearChain(np.zeros((2, 2))).spans(np.eye(2), labels)] == labels
