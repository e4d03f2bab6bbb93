"""One awkward batch for the PyTorch and JAX adapters, and its answers by enumeration."""

import numpy as np

import fastcrf
from tests.oracle import Enumeration, loss_and_gradients

BIO = fastcrf.Constraints.from_scheme(["O", "B", "I"], "BIO")


class Case:
    """Five sequences: whole, with holes, padded on the left, of one token, and empty.

    The scores are multiples of 1/32, which half and bfloat16 hold exactly.
    """

    mask = np.array([[1, 1, 1, 1], [1, 0, 1, 0], [0, 0, 1, 1], [0, 1, 0, 0], [0, 0, 0, 0]], bool)
    tags = np.array([[1, 2, 0, 1], [1, 0, 2, 0], [2, 2, 0, 1], [2, 1, 0, 0], [2, 2, 2, 2]])
    weights = np.array([1.5, -2, 0, 0.25, 3])

    def __init__(self, constraints=None):
        rng = np.random.default_rng(0)
        shapes = [(5, 4, 3), (3, 3), 3, 3]
        self.scores = [rng.integers(-64, 64, shape) / 32 for shape in shapes]
        self.emissions = self.scores[0]
        self.constraints = constraints
        self.chain = fastcrf.LinearChain(*self.scores[1:], constraints=constraints)
        self.kept = [row[kept] for row, kept in zip(self.emissions, self.mask, strict=True)]
        self.oracles = [Enumeration(self.chain, emissions) for emissions in self.kept]
        self.candidates = np.eye(3, dtype=bool)[self.tags] | (rng.random((5, 4, 3)) < 0.4)
        self.ignoring_tags = np.where(self.mask, self.tags, fastcrf.IGNORE)

    def padded(self, rows, fill=0):
        result = np.full((5, 4, *np.shape(rows[0])[1:]), fill, np.asarray(rows[0]).dtype)
        result[self.mask] = np.concatenate(rows)
        return result

    def loss(self, tags=tags, weights=1):
        """The losses, and the gradients of their weighted sum, in the order of `scores`."""
        results = [
            loss_and_gradients(Enumeration, self.chain, emissions, row[kept])
            for emissions, row, kept in zip(self.kept, tags, self.mask, strict=True)
        ]
        return self._combine(results, weights)

    def log_partition(self, weights=1):
        results = []
        for oracle in self.oracles:
            tokens, pairs = oracle.expected_counts()
            counts = tokens, pairs.sum(0), tokens[:1].sum(0), tokens[-1:].sum(0)
            results.append((oracle.log_partition, counts))
        return self._combine(results, weights)

    def _combine(self, results, weights):
        values, gradients = zip(*results, strict=True)
        by_token, *others = zip(*gradients, strict=True)
        weights = np.broadcast_to(weights, 5)
        by_token = self.padded(by_token) * weights[:, None, None]
        return np.array(values), [by_token, *(np.tensordot(weights, each, 1) for each in others)]

    def marginals(self):
        return self.log_partition()[1][0]

    def best(self, rank=0):
        """Padded tags and scores of the paths of that rank."""
        tags, scores = np.full((5, 4), fastcrf.IGNORE), np.full(5, -np.inf)
        for row, oracle in enumerate(self.oracles):
            if rank < len(ranked := oracle.ranked()):
                scores[row], tags[row, self.mask[row]] = ranked[rank]
        return tags, scores
