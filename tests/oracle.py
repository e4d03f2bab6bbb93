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


class Enumeration:
    """Every path of one sequence, scored one by one."""

    def __init__(self, chain, emissions):
        self.emissions = np.asarray(emissions, float)
        self.transitions, self.start, self.end = effective_scores(chain)
        self.length, self.num_tags = self.emissions.shape
        self.paths = list(itertools.product(range(self.num_tags), repeat=self.length))
        self.scores = np.array([self.score(path) for path in self.paths])
        self.log_partition = logsumexp(self.scores)

    def score(self, path):
        if len(path) == 0:
            return 0.0
        terms = [self.start[path[0]], self.end[path[-1]]]
        terms += [self.emissions[t, tag] for t, tag in enumerate(path)]
        return math.fsum(terms + [self.transitions[pair] for pair in itertools.pairwise(path)])

    @property
    def probabilities(self):
        return np.exp(self.scores - self.log_partition)

    def expected_counts(self):
        """Token marginals (T, K) and pair marginals (T, K, K)."""
        tokens = np.zeros((self.length, self.num_tags))
        pairs = np.zeros((self.length, self.num_tags, self.num_tags))
        for path, probability in zip(self.paths, self.probabilities, strict=True):
            for t, tag in enumerate(path):
                tokens[t, tag] += probability
                if t:
                    pairs[t, path[t - 1], tag] += probability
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

    def __init__(self, chain, emissions):
        self.emissions = np.asarray(emissions, float)
        self.transitions, self.start, self.end = effective_scores(chain)
        self.length, self.num_tags = self.emissions.shape
        self.alpha, self.beta = np.empty_like(self.emissions), np.empty_like(self.emissions)
        arriving, leaving, shifts = self.start, self.end, []
        for t in range(self.length):
            shifts.append(max(arriving + self.emissions[t]))
            self.alpha[t] = arriving + self.emissions[t] - shifts[-1]
            arriving = np.logaddexp.reduce(self.alpha[t, :, None] + self.transitions, axis=0)
        for t in reversed(range(self.length)):
            self.beta[t] = leaving - max(leaving)
            ahead = self.emissions[t] + self.beta[t]
            leaving = np.logaddexp.reduce(self.transitions + ahead, axis=1)
        self.log_partition = math.fsum([*shifts, logsumexp(self.alpha[-1] + self.end)])

    def log_marginals(self):
        pairs = np.full((self.length, self.num_tags, self.num_tags), -np.inf)
        if self.length > 1:
            ahead = (self.emissions + self.beta)[1:, None]
            pairs[1:] = normalised(self.alpha[:-1, :, None] + self.transitions + ahead, (1, 2))
        return normalised(self.alpha + self.beta, 1), pairs

    def expected_counts(self):
        return tuple(map(np.exp, self.log_marginals()))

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
        for scores in self.emissions[1:]:
            cells = (best - best.max())[:, None] + self.transitions
            pointers.append(cells.argmax(axis=0))
            best = cells.max(axis=0) + scores
        path = [(best + self.end).argmax()]
        for row in reversed(pointers):
            path.append(row[path[-1]])
        return self.score(path[::-1]), tuple(path[::-1])


def loss_and_gradients(oracle, chain, emissions, tags):
    """For a path, or for boolean candidates: the loss, and the gradients as in Gradients."""
    tags = np.asarray(tags)
    candidates = tags if tags.dtype == bool else np.eye(chain.num_tags, dtype=bool)[tags]
    free, given = oracle(chain, emissions), oracle(chain, np.where(candidates, emissions, -np.inf))
    counts = zip(free.expected_counts(), given.expected_counts(), strict=True)
    tokens, pairs = (expected - observed for expected, observed in counts)
    gradients = tokens, pairs.sum(axis=0), tokens[:1].sum(axis=0), tokens[-1:].sum(axis=0)
    return free.log_partition - given.log_partition, gradients
