"""The features that matter most."""

import numpy as np

from fastcrf._native.encoding import Vocabulary
from fastcrf.encoding.errors import brief
from fastcrf.encoding.targets import Label
from fastcrf.model.contents import Contents


def strongest_features(
    contents: Contents, count: int, label: Label | None = None
) -> list[tuple[str, Label, float]]:
    """(attribute, label, weight) in falling order of size, for one label or for all."""
    features, weights = contents.features, contents.weights
    chosen = np.arange(len(weights))
    if label is not None:
        if label not in contents.labels:
            raise ValueError(f"label must be one of {brief(contents.labels)}, got {label!r}")
        chosen = np.flatnonzero(features.tags == contents.labels.index(label))
    chosen = chosen[np.argsort(-abs(weights[chosen]), kind="stable")[:count]]
    few = Vocabulary()  # to decode no more names than are needed
    numbers = few.merge(contents.vocabulary, features.attributes()[chosen], True)
    names = few.names()
    return [
        (names[number], contents.labels[features.tags[feature]], float(weights[feature]))
        for number, feature in zip(np.frombuffer(numbers, np.int32), chosen, strict=True)
    ]
