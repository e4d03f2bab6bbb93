"""The features that matter most."""

import numpy as np

from fastcrf.encoding.errors import brief
from fastcrf.encoding.targets import Label
from fastcrf.model.model import Model, contents_of


def strongest_features(
    model: Model, count: int, label: Label | None = None
) -> list[tuple[str, Label, float]]:
    """(attribute, label, weight) in falling order of size, for one label or for all."""
    contents = contents_of(model)
    features, weights = contents.features, contents.weights
    chosen = np.arange(len(weights))
    if label is not None:
        if label not in contents.labels:
            raise ValueError(f"label must be one of {brief(contents.labels)}, got {label!r}")
        chosen = np.flatnonzero(features.tags == contents.labels.index(label))
    chosen = chosen[np.argsort(-abs(weights[chosen]), kind="stable")[:count]]
    names = contents.vocabulary.names(features.attributes()[chosen])
    labels = [contents.labels[tag] for tag in features.tags[chosen]]
    return list(zip(names, labels, weights[chosen].tolist(), strict=True))
