"""What the harnesses for model formats share."""

import pickle
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import fastcrf

X = [[{"w": "Ada", "n": 0.5}, {"w": "Byron"}, {"w": "sings"}], [{"w": "é", "v": np.ones(2)}]]
Y = [["B-PER", "I-PER", "O"], ["O"]]


def trained(X: Any = X, y: Any = Y, **options: Any) -> fastcrf.Model:
    return fastcrf.train(X, y, max_iterations=2, **options)


def saved(model: fastcrf.Model, **options: Any) -> bytes:
    model.save("seed", **options)
    return Path("seed").read_bytes()


def saved_by_peers(pattern: str) -> Iterator[bytes]:
    folder = Path(__file__).parents[2] / "tests" / "peers" / "saved"
    return (path.read_bytes() for path in sorted(folder.glob(pattern)))


def check_file(data: bytes) -> None:
    """A file is refused with ValueError, or it gives a model that works and survives a copy."""
    Path("model").write_bytes(data)
    warnings.filterwarnings("ignore", "the model was not trained on UTF-8")
    try:
        model = fastcrf.load("model", encoding=[None, "gb18030"][len(data) % 2])
    except ValueError:
        return
    copy = pickle.loads(pickle.dumps(model))
    assert copy.state_features == model.state_features
    assert copy.edge_features == model.edge_features
    assert copy.transition_features == model.transition_features
    # Some batches are foreign to any model, and a damaged one may have lost its attributes.
    warnings.filterwarnings("ignore", "the model knows")
    for batch in _batches(model):
        with suppress(TypeError, ValueError):  # input of another form, or no path
            assert model.predict(batch) == copy.predict(batch)
            for rows in model.predict_proba(batch):
                assert np.allclose(rows.sum(axis=1), 1)
            model.predict_spans(batch)
            model.explain(batch[0])


def _batches(model: fastcrf.Model) -> Iterator[Any]:
    yield [*X, [[name] for name in model.attributes]]
    yield [np.eye(2)]
    yield [[("Ada", "N"), ("é", "")], [("2", "d"), ("Crème", "X"), ("[", "p")]]
