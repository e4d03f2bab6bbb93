"""Small random data, and python-crfsuite as the peer that trains on it."""

import numpy as np
import pycrfsuite

ALGORITHMS = ["lbfgs", "l2sgd", "ap", "pa", "arow"]
LABELS = ["O", "B-é", "I-é", "long " * 5, ""]


def random_sequence(rng, length):
    """Frequent and rare attributes, with and without values, that hint at the labels."""
    tags = rng.integers(len(LABELS), size=length)
    tokens = [
        {
            "bias": rng.uniform(0.5, 1.5),
            "hint": str((tag + rng.integers(2)) % 5),
            "word": "名x" * int(rng.integers(12)) + str(rng.integers(4)),
            "flag": bool(rng.integers(2)),
            "nested": {"size": rng.uniform(0, 2), "set": ["a", str(tag // 2)]},
        }
        for tag in tags
    ]
    return tokens, [LABELS[tag] for tag in tags]


def random_data(seed, count):
    rng = np.random.default_rng(seed)
    X, y = zip(*(random_sequence(rng, rng.integers(1, 9)) for _ in range(count)), strict=True)
    return list(X), list(y)


def train_file(module, path, X, y, algorithm="lbfgs", params=None):
    """Train with python-crfsuite or with fastcrf.crfsuite, and return the trainer."""
    trainer = module.Trainer(algorithm, params, verbose=False)
    for pair in zip(X, y, strict=True):
        trainer.append(*pair)
    trainer.train(str(path))
    return trainer


def opened(path, module=pycrfsuite):
    tagger = module.Tagger()
    tagger.open(str(path))
    return tagger


def marginals(tagger, xseq):
    tagger.set(xseq)
    return np.array([[tagger.marginal(y, t) for y in tagger.labels()] for t in range(len(xseq))])


def weights_of(model):
    """State and transition weights in one dict."""
    moves = {("->", *pair): weight for pair, weight in model.transition_features.items()}
    return model.state_features | moves


def assert_same_weights(actual, expected, tolerance=1e-9):
    keys = sorted(actual.keys() | expected.keys(), key=repr)
    assert any(expected.values())
    np.testing.assert_allclose(
        [actual.get(key, 0) for key in keys], [expected.get(key, 0) for key in keys], atol=tolerance
    )
