"""A seeded family of data with offsets, units and near-copies, and its optimum by SciPy's BFGS.

The optimiser here shares nothing with fastcrf's. It has its own recursions, works in coordinates in
which the columns are orthonormal, and smooths the L1 term away step by step.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

LENGTH = 6


def each(z, rng, low, high):
    """A number for each column."""
    return rng.uniform(low, high, z.shape[1])


# Each takes standard normal columns z, of which the labels follow the first two.
CHANGES = {
    "plain": lambda z, rng: z,
    "latitude": lambda z, rng: 0.05 * z + each(z, rng, -90, 90),
    "offset": lambda z, rng: z + 10 ** rng.uniform(2, 5),
    "one offset": lambda z, rng: z + np.eye(z.shape[1])[0] * 10 ** rng.uniform(2, 5),
    "units": lambda z, rng: z * 10 ** each(z, rng, -6, 6),
    "sensors": lambda z, rng: (z + each(z, rng, 0, 300)) * 10 ** each(z, rng, -2, 3),
    "nearly equal": lambda z, rng: 100 * z[:, -1:] + z * 10 ** rng.uniform(-2, 0),
    "timestamps": lambda z, rng: 1.7e9 + 1e6 * z[:, -1:] + 3e4 * z,
    "durations": lambda z, rng: 1.7e9 + 1e6 * z[:, -1:] + z * 10 ** rng.uniform(2, 4),
    "outlier": lambda z, rng: z * np.where(rng.random(z.shape) < 2 / z.size, 1e5, 1),
    "heavy tails": lambda z, rng: np.exp(3 * z),
}  # fmt: skip


class Case(NamedTuple):
    values: np.ndarray  # (sequences, LENGTH, columns)
    tags: np.ndarray  # (sequences, LENGTH)
    num_tags: int

    def arrays(self):
        return list(self.values)

    def dicts(self):
        return [
            [{str(j): v for j, v in enumerate(row) if v} for row in rows]
            for rows in self.values.tolist()
        ]


def make_case(change, seed, *, constant, columns=3, num_tags=3, sequences=100):
    """The `constant` comes from a "bias", from a one-hot "category", or from "nothing"."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(sequences * LENGTH, columns))
    scores = 3 * z[:, :2] @ rng.normal(size=(2, num_tags)) + rng.gumbel(size=(len(z), num_tags))
    size = {"bias": 1, "category": 5, "nothing": 0}[constant]
    one_hot = rng.integers(max(size, 1), size=(len(z), 1)) == np.arange(size)
    values = np.hstack([CHANGES[change](z, rng), one_hot])
    return Case(
        values.reshape(sequences, LENGTH, -1), scores.argmax(1).reshape(-1, LENGTH), num_tags
    )


def _likelihood(x, tags, states, transitions):
    """The loss and its gradient, over the states' weights and then the transitions."""
    (count, length, _), K = x.shape, len(transitions)
    emissions, eye = x @ states, np.eye(K)
    alpha, beta = np.zeros((2, count, length, K))
    alpha[:, 0] = emissions[:, 0]
    for t in range(1, length):
        alpha[:, t] = emissions[:, t] + np.logaddexp.reduce(
            alpha[:, t - 1, :, None] + transitions, axis=1
        )
        beta[:, -t - 1] = np.logaddexp.reduce(transitions + (emissions + beta)[:, -t, None], axis=2)
    log_z = np.logaddexp.reduce(alpha[:, -1], axis=1)
    p = np.exp(alpha + beta - log_z[:, None, None])
    pairs = np.exp(
        alpha[:, :-1, :, None]
        + transitions
        + (emissions + beta)[:, 1:, None]
        - log_z[:, None, None, None]
    )
    gold = eye[tags]
    gold_pairs = gold[:, :-1, :, None] * gold[:, 1:, None]
    loss = log_z.sum() - (emissions * gold).sum() - (gold_pairs * transitions).sum()
    by_state = np.einsum("ntd,ntk->dk", x, p - gold)
    return loss, np.vstack([by_state, (pairs - gold_pairs).sum(axis=(0, 1))]).ravel()


def objective(case, model, c1, c2):
    """At a model's weights."""
    states = np.zeros((case.values.shape[2], case.num_tags))
    for (column, tag), weight in model.state_features.items():
        states[int(column), tag] = weight
    weights = np.vstack([states, model.chain.transitions])
    loss, _ = _likelihood(case.values, case.tags, states, model.chain.transitions)
    return loss + c1 * abs(weights).sum() + c2 * (weights**2).sum()


def optimum(case, c1, c2):
    """With a weight for every column and tag, and for every transition."""
    K, columns = case.num_tags, case.values.shape[2]
    rows = case.values.reshape(-1, columns)
    penalties = np.sqrt(c1**2 + 2 * c2 + 1e-24 * (rows**2).sum(axis=0)) * np.eye(columns)
    to_weights = np.eye(columns + K) / 10
    to_weights[:columns, :columns] = np.linalg.inv(np.linalg.qr(np.vstack([rows, penalties]), "r"))
    orthonormal = case.values @ to_weights[:columns, :columns]

    def smoothed(point, blur):
        point = point.reshape(-1, K)
        loss, gradient = _likelihood(orthonormal, case.tags, point[:columns], point[columns:] / 10)
        gradient[columns * K :] /= 10
        weights = to_weights @ point
        sizes = np.hypot(weights, blur)
        slopes = c1 * weights / sizes + 2 * c2 * weights
        penalty = c1 * sizes.sum() + c2 * (weights**2).sum()
        return loss + penalty, gradient + (to_weights.T @ slopes).ravel()

    point = np.zeros((columns + K) * K)
    for blur in [1, 1e-1, 1e-2, 1e-4] if c1 else [1]:
        blurs = blur * to_weights.diagonal()[:, None] * 10
        point = minimize(smoothed, point, args=(blurs,), jac=True, method="BFGS").x
    return smoothed(point, 1e-300)[0]
