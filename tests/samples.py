"""Small tagged data, made by rule."""

import numpy as np

WORDS = {
    "O": ["the", "saw", "in", "bank", "may"],
    "B-PER": ["Ada", "May", "Paris"],
    "I-PER": ["Lee", "May"],
    "B-LOC": ["Paris", "New", "bank"],
    "I-LOC": ["York", "Lee"],
}


def sentences(count, seed=0):
    """Words and well-formed BIO labels. Some words take several labels."""
    rng = np.random.default_rng(seed)
    words, y = [], []
    for _ in range(count):
        labels = []
        for kind in rng.choice(["O", "O", "PER", "LOC"], rng.integers(1, 6)).tolist():
            labels += ["O"] if kind == "O" else [f"B-{kind}", *[f"I-{kind}"] * rng.integers(3)]
        words.append([str(rng.choice(WORDS[label])) for label in labels])
        y.append(labels)
    return words, y


def tagged(count, seed=0):
    """The same, with a dict of attributes for each word."""
    words, y = sentences(count, seed)
    X = [
        [
            {"word": word, "title": word.istitle(), "size": len(word) / 4, "before": before}
            for before, word in zip(["<s>", *row], row, strict=False)
        ]
        for row in words
    ]
    return X, y


def clusters(count, seed=0):
    """Arrays of 4 columns, of either sign, and integer labels."""
    rng = np.random.default_rng(seed)
    y = [rng.integers(3, size=rng.integers(1, 9)) for _ in range(count)]
    centres = np.array([[2, 0, -1, 0], [-2, 1, -1, 0], [0, -2, -3, 0]])
    return [centres[tags] + rng.standard_normal((len(tags), 4)) for tags in y], [
        t.tolist() for t in y
    ]


def accuracy(model, X, y):
    return np.mean(np.concatenate(list(model.predict(X))) == np.concatenate(y))


def weights_of(model):
    return model.state_features | model.transition_features


def assert_same_weights(actual, expected, tolerance=1e-4):
    """Of two dicts, where a weight that is missing is 0."""
    assert expected
    for key in actual.keys() | expected.keys():
        assert abs(actual.get(key, 0) - expected.get(key, 0)) <= tolerance, key


def walks(rng, num_labels=128):
    """Each label is followed by one of the next two. One sequence is long, and the rest short."""
    y = [np.cumsum(rng.integers(1, 3, length)) for length in [200, *rng.integers(1, 9, 30)]]
    y = [(tags + rng.integers(num_labels)) % num_labels for tags in y]
    X = [[[f"a{tag // 3}", f"b{rng.integers(4)}"] for tag in tags] for tags in y]
    return X, [list(map(str, tags)) for tags in y]
