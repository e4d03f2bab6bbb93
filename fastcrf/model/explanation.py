"""Why a model gave each token its label."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._escaping import visible
from fastcrf.chain.batch import SharedEdges
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.encoding.examples import Examples, Features
from fastcrf.encoding.reader import token_texts
from fastcrf.encoding.targets import Label
from fastcrf.model.contents import Contents
from fastcrf.model.predictor import Predictor

BIAS = "(bias)"  # the name of what `Model.with_bias` adds
_SHOWN = 5  # contributions


class _Evidence(NamedTuple):
    label: Label
    probability: float
    score: float  # the token's emission
    contributions: dict[str, float]  # to that score, by attribute, the largest in size first
    transitions: float  # from the best label before, and to the best one after


class Evidence(_Evidence):
    """What speaks for one label at one token, as a named tuple of the first five.

    Attributes
    ----------
    label : str or int
    probability : float
    score : float
        The token's own score for the label, as in `fastcrf.Model.emissions`.
    contributions : dict
        Each attribute's part in that score, the largest in size first. They add up to it. A word
        vector counts as one attribute, and a bias is ``(bias)``.
    transitions : float
        What the best labels of the two neighbours add, or ``-inf`` if they forbid the label.
    edges : dict
        The part of edge features in `transitions`, by attribute. Those that belong to the next
        token have ``next`` before their names.
    """

    edges: Mapping[str, float] = MappingProxyType({})

    def __str__(self) -> str:
        return (
            f"{visible(self.label)} ({self.probability:.1%}): "
            f"transitions {self.transitions:+.2f}{_listed(' with ', self.edges)}, "
            f"score {self.score:+.2f}{_listed(' from ', self.contributions)}"
        )


def _listed(word: str, shares: Mapping[str, float]) -> str:
    parts = [f"{visible(name)} {value:+.2f}" for name, value in shares.items()]
    parts[_SHOWN:] = ["..."] * (len(parts) > _SHOWN)
    return word * bool(parts) + ", ".join(parts)


class Explanation(NamedTuple):
    """Why one token got its label, as a named tuple.

    Attributes
    ----------
    token : str or int
        Its text, or else its number.
    best : Evidence
        For the best path's label.
    runner_up : Evidence or None
        For the likeliest other label, unless the model has just one.
    """

    token: str | int
    best: Evidence
    runner_up: Evidence | None

    def __str__(self) -> str:
        return "\n  ".join([visible(self.token), *map(str, filter(None, self[1:]))])


def explain(predictor: Predictor, sequence: Any) -> list[Explanation]:
    contents, chain = predictor.contents, predictor.contents.chain
    sequence = list(sequence) if isinstance(sequence, Iterator) else sequence
    examples, *_ = predictor.encoded([sequence])
    scores, _, edges = predictor.scored(examples)
    path, chances = chain.viterbi(scores, edges=edges).tags, chain.marginals(scores, edges=edges)
    shares, moves = _Shares(contents, examples), _transitions_around(chain, edges, path)

    def evidence(t: int, tag: int) -> Evidence:
        result = Evidence(
            contents.labels[tag], float(chances[t, tag]), float(scores[t, tag]),
            shares.of_emission(t, tag), float(moves[t, tag]),
        )  # fmt: skip
        if edges:
            result.edges = shares.of_edges(t, tag, path)
        return result

    tokens: Sequence[str | int] = token_texts(sequence, contents.layout) or range(len(path))
    others = np.where(path[:, None] == np.arange(chain.num_tags), -1, chances).argmax(axis=1)
    return [
        Explanation(token, evidence(t, best), evidence(t, other) if other != best else None)
        for t, (token, best, other) in enumerate(zip(tokens, path, others, strict=True))
    ]


def _transitions_around(
    chain: LinearChain, edges: SharedEdges | None, path: NDArray[np.int64]
) -> NDArray[np.float64]:
    """(T, K): what the chain adds if one token of the path takes each tag; -inf if forbidden."""
    scores = [chain.transitions, chain.start, chain.end]
    if rules := chain.constraints:
        allowed = [rules.transitions, rules.start, rules.end]
        scores = [np.where(*pair, -np.inf) for pair in zip(allowed, scores, strict=True)]
    transitions, start, end = scores
    before = np.vstack([start, transitions[path[:-1]]])
    both: NDArray[np.float64] = before + np.vstack([transitions.T[path[1:]], end])
    if edges and len(path):
        both[1:] += edges.scores[edges.contexts[1:], path[:-1], :]
        both[:-1] += edges.scores[edges.contexts[1:], :, path[1:]]
    return both[: len(path)]


class _Shares:
    """Each attribute's part in a token's score. The numbers of a word vector count as one."""

    def __init__(self, contents: Contents, examples: Examples) -> None:
        self.contents, self.examples = contents, examples
        self.values = examples.tokens.all_values()
        self.merged: dict[int, str] = {}
        if contents.layout.templates and examples.dense.size:
            lines = [line.name.removesuffix(":") for line in contents.layout.parsed.vector_lines]
            names = np.repeat(lines, examples.dense.shape[1] // len(lines)).tolist()
            self.merged = dict(zip(examples.dense_attributes.tolist(), names, strict=True))

    def of_emission(self, token: int, tag: int) -> dict[str, float]:
        contents = self.contents
        shares = self._of(contents.features, contents.weights, token, tag)
        if contents.bias is not None:
            shares[BIAS] += float(contents.bias[tag])
        return _by_size(shares)

    def of_edges(self, token: int, tag: int, path: NDArray[np.int64]) -> dict[str, float]:
        """On the steps into the token and out of it, if it leaves the path for that tag."""
        edges, shares = self.contents.edges, dict[str, float]()
        assert edges
        of_step = partial(self._of, edges.features, edges.weights)
        if token > 0:
            shares |= of_step(token, path[token - 1] * edges.num_tags + tag)
        if token + 1 < len(path):
            following = of_step(token + 1, tag * edges.num_tags + path[token + 1])
            shares |= {f"next {name}": share for name, share in following.items()}
        return _by_size(shares)

    def _of(
        self, features: Features, weights: NDArray[np.float64], token: int, tag: int
    ) -> dict[str, float]:
        _, tokens, dense, columns = self.examples
        entries = slice(tokens.bounds[token], tokens.bounds[token + 1])
        attributes = np.r_[tokens.attributes[entries], columns].astype(np.int64)
        values = np.r_[self.values[entries], dense[token]][attributes >= 0]
        attributes = attributes[attributes >= 0]
        own = features.of(attributes)
        sizes = features.bounds[attributes + 1] - features.bounds[attributes]
        is_for_tag = features.tags[own] == tag
        owners = attributes.repeat(sizes)[is_for_tag].tolist()
        terms = (values.repeat(sizes) * weights[own])[is_for_tag].tolist()

        shares = defaultdict[str, float](float)
        for owner, name, term in zip(owners, self.contents.names(owners), terms, strict=True):
            shares[self.merged.get(owner, name)] += term
        return shares


def _by_size(shares: dict[str, float]) -> dict[str, float]:
    return dict(sorted((each for each in shares.items() if each[1]), key=lambda e: -abs(e[1])))
