"""Finds the bias on the label O that gives the best entity F1 on held-out data."""

from typing import Any

import numpy as np

from fastcrf.encoding.edges import in_parts
from fastcrf.encoding.labelled import Encoding
from fastcrf.encoding.targets import LabelIndex
from fastcrf.model.model import Model, contents_of, predictor_of
from fastcrf.training.data import read_held_out
from fastcrf.training.held_out import Truth

CANDIDATES = np.arange(-6, 3.1, 0.25)
# Held-out F1 is ragged, and its very peak is luck. So each is averaged with its neighbours.
SMOOTHING = np.array([1, 2, 3, 2, 1])


def best_bias(model: Model, X: Any, y: Any) -> float:
    """Of equally good ones, the nearest to 0."""
    contents = contents_of(model)
    encoding = Encoding(contents.vocabulary, LabelIndex(contents.labels), contents.layout)
    data = read_held_out(X, y, encoding)
    truth, scores = Truth(data, contents.labels), predictor_of(model).emissions(data.examples)
    is_o = np.array([label == "O" for label in contents.labels])

    def f1_with(bias: float) -> float:
        parts = in_parts(data.examples, scores + bias * is_o, contents.edges)
        return truth.f1(np.concatenate([each.apply(model.chain.viterbi).tags for _, each in parts]))

    f1 = np.pad(list(map(f1_with, CANDIDATES)), len(SMOOTHING) // 2, "edge")
    smoothed = np.convolve(f1, SMOOTHING, "valid")
    return float(min(CANDIDATES[smoothed >= smoothed.max() - 1e-12], key=abs))
