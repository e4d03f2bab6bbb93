"""What the answers should be: by enumeration, and by the textbook recursions for long inputs."""

import itertools
import math

import numpy as np
from scipy.special import logsumexp


def effective_scores(chain):
    """Transitions, start and end, with -inf where the constraints forbid."""
    scores = [chain.transitions, chain.start, chain.end]
    if (rules := chain.constraints) is None:
        return scores
    allowed = [rules.transitions, rules.start, rules.end]
    return [np.where(ok, score, -np.inf) for ok, score in zip(allowed, scores, strict=True)]


def sum_along(path, emissions, steps, start, end):
    if len(path) == 0:
        return 0.0
    terms = [start[path[0]], end[path[-1]], *(emissions[t, tag] for t, tag in enumerate(path))]
    return math.fsum(terms + [steps[t, path[t - 1], path[t]] for t in range(1, len(path))])


class Enumeration:
    """Every path of one sequence, scored one by one."""

    def __init__(self, chain, emissions, edges=None):
        self.read(chain, emissions, edges)
        self.paths = list(itertools.product(range(self.num_tags), repeat=self.length))
        self.scores = np.array([self.score(path) for path in self.paths])
        self.log_partition = logsumexp(self.scores)

    def read(self, chain, emissions, edges):
        self.emissions = np.asarray(emissions, float)
        self.length, self.num_tags = self.emissions.shape
        self.transitions, self.start, self.end = effective_scores(chain)
        steps = self.transitions if edges is None else self.transitions + edges
        self.steps = np.broadcast_to(steps, (self.length, *self.transitions.shape))

    def score(self, path):
        return sum_along(path, self.emissions, self.steps, self.start, self.end)

    @property
    def probabilities(self):
        return np.exp(self.scores - self.log_partition)

    def expected_counts(self):
        """Token marginals (T, K) and pair marginals (T, K, K)."""
        return self.counts(self.probabilities)

    def tangents(self, emissions, transitions, start, end, edges):
        """How fast the expected counts change as the scores move at these rates."""
        rates = [sum_along(path, emissions, transitions + edges, start, end) for path in self.paths]
        return self.counts(self.probabilities * (rates - self.probabilities @ rates))

    def entropy_gradients(self):
        """As counts. dH = -sum (log p + 1) dp, where dp = p (d score - its mean)."""
        surprises = np.where(self.probabilities > 0, self.log_partition - self.scores, 0)
        return self.counts(self.probabilities * (surprises - self.entropy()))

    def counts(self, weights):
        tokens = np.zeros((self.length, self.num_tags))
        pairs = np.zeros((self.length, self.num_tags, self.num_tags))
        for path, weight in zip(self.paths, weights, strict=True):
            for t, tag in enumerate(path):
                tokens[t, tag] += weight
                if t:
                    pairs[t, path[t - 1], tag] += weight
        return tokens, pairs

    def entropy(self):
        return -sum(p * math.log(p) for p in self.probabilities if p > 0)

    def ranked(self):
        """The allowed (score, path) pairs, best first; ties to the lowest tag from the end."""
        scored = zip(self.scores, self.paths, strict=True)
        allowed = [(score, path) for score, path in scored if score > -np.inf]
        return sorted(allowed, key=lambda pair: (-pair[0], pair[1][::-1]))

    def best(self):
        return self.ranked()[0]


def normalised(logs, axis):
    return logs - logsumexp(logs, axis, keepdims=True)


class Recursion(Enumeration):
    """The same answers from log-space recursions.

    Each row is shifted to a maximum of 0, so that float64 stays precise along a sequence. Long
    double would not do instead: on Windows and Apple Silicon it is no wider.
    """

    def __init__(self, chain, emissions, edges=None):
        self.read(chain, emissions, edges)
        self.alpha, self.beta = np.empty_like(self.emissions), np.empty_like(self.emissions)
        arriving, leaving, shifts = self.start, self.end, []
        for t in range(self.length):
            if t:
                arriving = np.logaddexp.reduce(self.alpha[t - 1, :, None] + self.steps[t], axis=0)
            shifts.append(max(arriving + self.emissions[t]))
            self.alpha[t] = arriving + self.emissions[t] - shifts[-1]
        for t in reversed(range(self.length)):
            self.beta[t] = leaving - max(leaving)
            if t:
                ahead = self.emissions[t] + self.beta[t]
                leaving = np.logaddexp.reduce(self.steps[t] + ahead, axis=1)
        self.log_partition = math.fsum([*shifts, logsumexp(self.alpha[-1] + self.end)])

    def log_marginals(self):
        pairs = np.full((self.length, self.num_tags, self.num_tags), -np.inf)
        if self.length > 1:
            ahead = (self.emissions + self.beta)[1:, None]
            pairs[1:] = normalised(self.alpha[:-1, :, None] + self.steps[1:] + ahead, (1, 2))
        return normalised(self.alpha + self.beta, 1), pairs

    def expected_counts(self):
        return tuple(map(np.exp, self.log_marginals()))

    def tangents(self, emissions, transitions, start, end, edges):
        """By a complex step through the plain recursions, so only for mild scores.

        The imaginary part of f(x + i h v) is h times the derivative along v, with no subtraction.
        """
        h = 1e-30
        factors = np.exp(self.emissions + 1j * h * emissions)
        steps = np.exp(self.steps + 1j * h * (transitions + edges))
        alpha, beta = np.empty_like(factors), np.empty_like(factors)
        alpha[0] = np.exp(self.start + 1j * h * start) * factors[0]
        beta[-1] = np.exp(self.end + 1j * h * end)
        for t in range(1, self.length):
            alpha[t] = alpha[t - 1] / alpha[t - 1].sum() @ steps[t] * factors[t]
            beta[-t - 1] = steps[-t] @ (factors[-t] * beta[-t] / beta[-t].sum())
        tokens, pairs = alpha * beta, np.zeros_like(steps)
        pairs[1:] = alpha[:-1, :, None] * steps[1:] * (factors * beta)[1:, None]
        pairs[1:] /= pairs[1:].sum((1, 2), keepdims=True)
        return (tokens / tokens.sum(1, keepdims=True)).imag / h, pairs.imag / h

    def entropy(self):
        """H(y_1..T) = sum H(y_t-1, y_t) - sum of H(y_t) over the inner tokens."""

        def entropies(logs):
            return -(np.exp(logs) * np.where(logs > -np.inf, logs, 0)).sum()

        tokens, pairs = self.log_marginals()
        if self.length == 1:
            return float(entropies(tokens))
        return float(entropies(pairs) - entropies(tokens[1:-1]))

    def best(self):
        best, pointers = self.start + self.emissions[0], []
        for scores, step in zip(self.emissions[1:], self.steps[1:], strict=True):
            cells = (best - best.max())[:, None] + step
            pointers.append(cells.argmax(axis=0))
            best = cells.max(axis=0) + scores
        path = [(best + self.end).argmax()]
        for row in reversed(pointers):
            path.append(row[path[-1]])
        return self.score(path[::-1]), tuple(path[::-1])


def as_gradients(tokens, pairs):
    """From counts to the order of Gradients, with the edges' last."""
    return tokens, pairs.sum(axis=0), tokens[:1].sum(axis=0), tokens[-1:].sum(axis=0), pairs


def through(tags, emissions):
    """Emissions that leave only a path, or only the paths through boolean candidates."""
    tags = np.asarray(tags)
    candidates = tags if tags.dtype == bool else np.eye(emissions.shape[-1], dtype=bool)[tags]
    return np.where(candidates, emissions, -np.inf)


def loss_and_gradients(oracle, chain, emissions, tags, edges=None):
    """For a path, or for boolean candidates: the loss, and the gradients as in Gradients."""
    free, given = oracle(chain, emissions, edges), oracle(chain, through(tags, emissions), edges)
    counts = map(np.subtract, free.expected_counts(), given.expected_counts())
    gradients = as_gradients(*counts)[: 4 if edges is None else 5]
    return free.log_partition - given.log_partition, gradients
