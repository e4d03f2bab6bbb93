"""Why a model gave each token its label."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._escaping import visible
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.encoding.examples import Examples
from fastcrf.encoding.reader import token_texts
from fastcrf.encoding.targets import Label
from fastcrf.encoding.templates import parse
from fastcrf.model.contents import Contents
from fastcrf.model.predictor import Predictor

BIAS = "(bias)"  # the name of what `Model.with_bias` adds
_SHOWN = 5  # contributions


class Evidence(NamedTuple):
    """What speaks for one label at one token."""

    label: Label
    probability: float
    score: float  # the token's emission
    contributions: dict[str, float]  # to that score, by attribute, the largest in size first
    transitions: float  # from the best label before, and to the best one after

    def __str__(self) -> str:
        parts = [f"{visible(name)} {value:+.2f}" for name, value in self.contributions.items()]
        parts[_SHOWN:] = ["..."] * (len(parts) > _SHOWN)
        return (
            f"{visible(self.label)} ({self.probability:.1%}): transitions {self.transitions:+.2f}, "
            f"score {self.score:+.2f}" + " from " * bool(parts) + ", ".join(parts)
        )


class Explanation(NamedTuple):
    """`token` is its text, or else its number. A model of one label has no runner-up."""

    token: str | int
    best: Evidence
    runner_up: Evidence | None

    def __str__(self) -> str:
        return "\n  ".join([visible(self.token), *map(str, filter(None, self[1:]))])


def explain(predictor: Predictor, sequence: Any) -> list[Explanation]:
    contents, chain = predictor.contents, predictor.contents.chain
    sequence = list(sequence) if isinstance(sequence, Iterator) else sequence
    examples, *_ = predictor.encoded([sequence])
    scores = predictor.emissions(examples)
    path, chances = chain.viterbi(scores).tags, chain.marginals(scores)
    shares, moves = _Shares(contents, examples), _transitions_around(chain, path)

    def evidence(t: int, tag: int) -> Evidence:
        return Evidence(
            contents.labels[tag], float(chances[t, tag]), float(scores[t, tag]),
            shares.of(t, tag), float(moves[t, tag]),
        )  # fmt: skip

    tokens: Sequence[str | int] = token_texts(sequence, contents.layout) or range(len(path))
    others = np.where(path[:, None] == np.arange(chain.num_tags), -1, chances).argmax(axis=1)
    return [
        Explanation(token, evidence(t, best), evidence(t, other) if other != best else None)
        for t, (token, best, other) in enumerate(zip(tokens, path, others, strict=True))
    ]


def _transitions_around(chain: LinearChain, path: NDArray[np.int64]) -> NDArray[np.float64]:
    """(T, K): what the chain adds if one token of the path takes each tag; -inf if forbidden."""
    scores = [chain.transitions, chain.start, chain.end]
    if rules := chain.constraints:
        allowed = [rules.transitions, rules.start, rules.end]
        scores = [np.where(*pair, -np.inf) for pair in zip(allowed, scores, strict=True)]
    transitions, start, end = scores
    before = np.vstack([start, transitions[path[:-1]]])
    both: NDArray[np.float64] = before + np.vstack([transitions.T[path[1:]], end])
    return both[: len(path)]


class _Shares:
    """Each attribute's part in a token's score. The numbers of a word vector count as one."""

    def __init__(self, contents: Contents, examples: Examples) -> None:
        self.contents, self.examples = contents, examples
        self.values = examples.tokens.all_values()
        self.merged: dict[int, str] = {}
        if (templates := contents.layout.templates) and examples.dense.size:
            lines = [line.name.removesuffix(":") for line in parse(templates).vector_lines]
            names = np.repeat(lines, examples.dense.shape[1] // len(lines)).tolist()
            self.merged = dict(zip(examples.dense_attributes.tolist(), names, strict=True))

    def of(self, token: int, tag: int) -> dict[str, float]:
        contents, (_, tokens, dense, columns) = self.contents, self.examples
        entries = slice(tokens.bounds[token], tokens.bounds[token + 1])
        attributes = np.r_[tokens.attributes[entries], columns].astype(np.int64)
        values = np.r_[self.values[entries], dense[token]][attributes >= 0]
        attributes, features = attributes[attributes >= 0], contents.features
        own = features.of(attributes)
        sizes = features.bounds[attributes + 1] - features.bounds[attributes]
        is_for_tag = features.tags[own] == tag
        owners = attributes.repeat(sizes)[is_for_tag].tolist()
        terms = (values.repeat(sizes) * contents.weights[own])[is_for_tag].tolist()

        shares = defaultdict[str, float](float)
        for owner, name, term in zip(owners, contents.vocabulary.names(owners), terms, strict=True):
            shares[self.merged.get(owner, name)] += term
        if contents.bias is not None:
            shares[BIAS] += float(contents.bias[tag])
        return dict(sorted((each for each in shares.items() if each[1]), key=lambda e: -abs(e[1])))
