"""The linear-chain CRF layer: NumPy in, NumPy out."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastcrf._native import isa
from fastcrf._native.chain import operations
from fastcrf._native.chain.prepared import below_infinity
from fastcrf._native.chain.scheduler import Failure
from fastcrf.chain.arrays import (
    FLOAT64,
    INT64,
    as_numbers,
    check_shape,
    count_tags,
    frozen,
    refuse_where,
)
from fastcrf.chain.batch import Batch
from fastcrf.chain.constraints import Constraints, check_fit, in_tag_order
from fastcrf.chain.dispatch import run
from fastcrf.chain.spans import SpanReader, best_spans


class Paths(NamedTuple):
    """Tag sequences and their scores, as a named tuple.

    Attributes
    ----------
    tags : array of int
        With -100 at removed tokens.
    scores : array
        Each path's unnormalised score.
    """

    tags: NDArray[np.int64]
    scores: NDArray[np.float64]


class Gradients(NamedTuple):
    """The gradients of a loss, as a named tuple.

    Attributes
    ----------
    emissions : array
        With the emissions' shape, and 0 at removed tokens.
    transitions : (K, K) array of float64
    start : (K,) array of float64
    end : (K,) array of float64
    """

    emissions: NDArray[np.floating[Any]]
    transitions: NDArray[np.float64]
    start: NDArray[np.float64]
    end: NDArray[np.float64]


class GradientsWithEdges(NamedTuple):
    """`Gradients`, and that of the edges."""

    emissions: NDArray[np.floating[Any]]
    transitions: NDArray[np.float64]
    start: NDArray[np.float64]
    end: NDArray[np.float64]
    edges: NDArray[np.floating[Any]]


class LinearChain:
    """A distribution over tag sequences, given each token's emission scores.

    A path y scores ``start[y_1] + sum emissions[t, y_t] + sum transitions[y_t-1, y_t] + end[y_T]``
    and has probability ``exp(score - log Z)``.

    A chain copies its scores. It is immutable, picklable and safe to share between threads. It
    builds its tables on first use, so keep it while its scores stay the same.

    Parameters
    ----------
    transitions : (K, K) array
        ``transitions[i, j]`` scores tag j after tag i. ``-inf`` forbids, here and in every score.
    start, end : (K,) arrays, optional
        Scores of the first and last tag; 0 by default.
    constraints : Constraints, optional
        Forbids paths in every method.

    Notes
    -----
    Every method takes `emissions` in one of three layouts:

    - a padded batch ``(B, T, K)``, with ``lengths`` ``(B,)``, a ``mask`` ``(B, T)`` or neither;
    - one sequence ``(T, K)``, with an optional ``mask`` ``(T,)``; results drop the batch axis;
    - packed sequences ``(N, K)``, with ``lengths``; per-token results stay packed.

    A token that is masked off or tagged `IGNORE` is removed: its neighbours become adjacent.

    Every method also takes `edges`, with one more axis of K than the emissions. On the step into
    kept token t, ``edges[b, t, i, j]`` is added to ``transitions[i, j]``. Those of a sequence's
    first kept token are never read.

    Per-token results are float32 if the emissions and any edges are, and otherwise float64.
    Per-sequence results are float64.

    Examples
    --------
    >>> chain = LinearChain([[1.0, -1.0], [-1.0, 1.0]])
    >>> emissions = np.array([[2.0, 0.0], [0.0, 1.0], [2.0, 0.0]])
    >>> chain.viterbi(emissions).tags
    array([0, 0, 0])
    >>> print(chain.score(emissions, [0, 1, 0]))
    3.0
    """

    __slots__ = ("_constraints", "_end", "_num_tags", "_prepared", "_start", "_transitions")

    def __init__(
        self,
        transitions: ArrayLike,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        *,
        constraints: Constraints | None = None,
    ) -> None:
        matrix = as_numbers(transitions, "transitions")
        self._num_tags = num_tags = count_tags(matrix)
        self._transitions = _scores(matrix, "transitions", (num_tags, num_tags))
        self._start = _scores(start, "start", (num_tags,))
        self._end = _scores(end, "end", (num_tags,))
        self._constraints = constraints

        scores = [self._transitions, self._start, self._end]
        if constraints is not None:
            check_fit(constraints, num_tags)
            allowed = [constraints.transitions, constraints.start, constraints.end]
            scores = [np.where(*pair, -np.inf) for pair in zip(allowed, scores, strict=True)]
        self._prepared = isa.prepare(*scores)

    @classmethod
    def from_start_stop(cls, matrix: ArrayLike, start_tag: int, stop_tag: int) -> Self:
        """Make a chain from the matrix of PyTorch's BiLSTM-CRF tutorial.

        Parameters
        ----------
        matrix : (K, K) array
            ``matrix[i, j]`` scores moving **to** i **from** j.
        start_tag, stop_tag : int
            The two tags that stand for the ends of a sequence. They stay among the K tags, so
            emissions and tags need no change.
        """
        scores = as_numbers(matrix, "matrix")
        num_tags = count_tags(scores, "matrix")
        for name, tag in [("start_tag", start_tag), ("stop_tag", stop_tag)]:
            if not 0 <= _integer(tag, name) < num_tags:
                raise ValueError(f"{name} must be from 0 to {num_tags - 1}, got {tag}")
        scores = _scores(scores, "matrix", scores.shape)
        return cls(scores.T, scores[:, int(start_tag)], scores[int(stop_tag)])

    @property
    def num_tags(self) -> int:
        """The number of tags, K."""
        return self._num_tags

    @property
    def transitions(self) -> NDArray[np.float64]:
        """The ``(K, K)`` scores as [from, to]. They are read-only, and without the constraints."""
        return self._transitions

    @property
    def start(self) -> NDArray[np.float64]:
        """The ``(K,)`` scores of the first tag. They are read-only, and without the constraints."""
        return self._start

    @property
    def end(self) -> NDArray[np.float64]:
        """The ``(K,)`` scores of the last tag. They are read-only, and without the constraints."""
        return self._end

    @property
    def constraints(self) -> Constraints | None:
        """The constraints that the chain was made with."""
        return self._constraints

    def score(
        self,
        emissions: ArrayLike,
        tags: ArrayLike,
        *,
        lengths: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        edges: ArrayLike | None = None,
    ) -> NDArray[np.float64]:
        """The unnormalised score of each given path, ``(B,)``.

        For partial labels (see `nll`), the log-sum-exp of the paths through the candidates.
        """
        batch = Batch(emissions, self._num_tags, lengths, mask, edges).with_tags(tags)
        return self._values(operations.score, batch)

    def log_partition(
        self,
        emissions: ArrayLike,
        *,
        lengths: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        edges: ArrayLike | None = None,
    ) -> NDArray[np.float64]:
        """log Z, the log-sum-exp of every path's score, ``(B,)``; ``-inf`` if no path is allowed.

        Examples
        --------
        >>> chain = LinearChain(np.zeros((2, 2)))
        >>> np.exp(chain.log_partition(np.zeros((2, 3, 2)), lengths=[3, 1])).round(9)
        array([8., 2.])
        """
        batch = Batch(emissions, self._num_tags, lengths, mask, edges)
        return self._values(operations.log_partition, batch, tolerate=(Failure.NO_PATH,))

    def nll(
        self,
        emissions: ArrayLike,
        tags: ArrayLike,
        *,
        lengths: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        edges: ArrayLike | None = None,
    ) -> NDArray[np.float64]:
        """The loss ``log Z - score``, ``(B,)``, never negative.

        Parameters
        ----------
        emissions : (B, T, K) array
        tags : (B, T) array of int, or (B, T, K) array of bool
            A path for each sequence, or partial labels: the candidate tags at each token. The loss
            then sums over the paths through them.
        """
        batch = Batch(emissions, self._num_tags, lengths, mask, edges).with_tags(tags)
        return self._values(operations.loss, batch)

    @overload
    def nll_and_grad(
        self, emissions: ArrayLike, tags: ArrayLike, sample_weight: ArrayLike | None = None, *,
        lengths: ArrayLike | None = None, mask: ArrayLike | None = None, edges: None = None,
    ) -> tuple[NDArray[np.float64], Gradients]: ...  # fmt: skip

    @overload
    def nll_and_grad(
        self, emissions: ArrayLike, tags: ArrayLike, sample_weight: ArrayLike | None = None, *,
        lengths: ArrayLike | None = None, mask: ArrayLike | None = None, edges: ArrayLike,
    ) -> tuple[NDArray[np.float64], GradientsWithEdges]: ...  # fmt: skip

    def nll_and_grad(
        self,
        emissions: ArrayLike,
        tags: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        lengths: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        edges: ArrayLike | None = None,
    ) -> tuple[NDArray[np.float64], Gradients | GradientsWithEdges]:
        """The loss, as in `nll`, and its gradients: expected counts minus observed counts.

        Parameters
        ----------
        sample_weight : (B,) array, optional
            Each sequence's weight in the gradients. It may be negative.

        Returns
        -------
        nll : (B,) array
            Unweighted.
        gradients : Gradients
            Of ``sum(sample_weight * nll)``. With `edges`, it has a fifth field of that name.

        Examples
        --------
        >>> loss, gradients = LinearChain(np.zeros((2, 2))).nll_and_grad(np.zeros((2, 2)), [0, 1])
        >>> gradients.transitions
        array([[ 0.25, -0.75],
               [ 0.25,  0.25]])
        """
        batch = Batch(emissions, self._num_tags, lengths, mask, edges).with_tags(tags)
        losses, by_token = np.zeros(batch.size), batch.empty_per_emission()
        by_edge, K = None if edges is None else batch.empty_per_pair(), self._num_tags
        arrays = losses, batch.weights(sample_weight), None, by_token, by_edge
        counts = np.zeros((K, K)), np.zeros(K), np.zeros(K)
        run(operations.loss_and_gradients, self._prepared, batch, *arrays, counts=counts)
        if by_edge is None:
            return batch.per_sequence(losses), Gradients(by_token, *counts)
        return batch.per_sequence(losses), GradientsWithEdges(by_token, *counts, by_edge)

    def viterbi(
        self,
        emissions: ArrayLike,
        *,
        lengths: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        edges: ArrayLike | None = None,
    ) -> Paths:
        """The best path of each sequence: tags ``(B, T)`` and scores ``(B,)``.

        Ties go to the lowest tag, at the last token and at each step back.

        Returns
        -------
        Paths
        """
        batch = Batch(emissions, self._num_tags, lengths, mask, edges)
        tags, scores = np.empty(batch.emissions.shape[:-1], INT64), np.zeros(batch.size)
        run(operations.viterbi, self._prepared, batch, scores, tags)
        return Paths(tags, batch.per_sequence(scores))

    def nbest(
        self,
        emissions: ArrayLike,
        n: int,
        *,
        lengths: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        edges: ArrayLike | None = None,
    ) -> Paths:
        """The `n` best paths, best first: tags ``(B, n, T)`` and scores ``(B, n)``.

        Rows past a sequence's last path hold `IGNORE` and ``-inf``. Packed tags are ``(n, N)``.

        Examples
        --------
        >>> LinearChain(np.zeros((2, 2))).nbest([[1.0, 3.0]], 3).scores
        array([  3.,   1., -inf])
        """
        batch, n = Batch(emissions, self._num_tags, lengths, mask, edges), path_count(n)
        tags, scores = np.empty(batch.paths_shape(n), INT64), np.full((batch.size, n), -np.inf)
        scores[:, 0] = 0  # an empty sequence has one path
        run(operations.nbest, self._prepared, batch, scores, n, tags)
        return Paths(tags, batch.per_sequence(scores))

    def marginals(
        self,
        emissions: ArrayLike,
        *,
        lengths: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        edges: ArrayLike | None = None,
    ) -> NDArray[np.floating[Any]]:
        """Each token's probability of each tag, ``(B, T, K)``. It is 0 at removed tokens.

        Examples
        --------
        >>> LinearChain(np.zeros((2, 2))).marginals(np.log([[1.0, 3.0], [1.0, 1.0]]))
        array([[0.25, 0.75],
               [0.5 , 0.5 ]])
        """
        batch = Batch(emissions, self._num_tags, lengths, mask, edges)
        marginals = batch.empty_per_emission()
        self._values(operations.marginals, batch, marginals)
        return marginals

    def pair_marginals(
        self,
        emissions: ArrayLike,
        *,
        lengths: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        edges: ArrayLike | None = None,
    ) -> NDArray[np.floating[Any]]:
        """The probability of each pair of tags in a row, ``(B, T, K, K)``.

        ``[b, t, i, j]`` is that of tag j at token t and tag i at the kept token before it. It is 0
        at each sequence's first kept token and at removed ones.
        """
        batch = Batch(emissions, self._num_tags, lengths, mask, edges)
        pairs = batch.empty_per_pair()
        self._values(operations.pair_marginals, batch, pairs)
        return pairs

    def sample(
        self,
        emissions: ArrayLike,
        n: int,
        rng: np.random.Generator | int | None = None,
        *,
        lengths: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        edges: ArrayLike | None = None,
    ) -> NDArray[np.int64]:
        """`n` independent, exact draws for each sequence, ``(B, n, T)``, or ``(n, N)`` if packed.

        `rng` is whatever `numpy.random.default_rng` takes. Draws do not depend on the threads.
        """
        batch = Batch(emissions, self._num_tags, lengths, mask, edges)
        uniforms = np.random.default_rng(rng).random(batch.paths_shape(path_count(n)))
        return self._draw(batch, uniforms)

    def entropy(
        self,
        emissions: ArrayLike,
        *,
        lengths: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        edges: ArrayLike | None = None,
    ) -> NDArray[np.float64]:
        """The entropy of each sequence's distribution over paths, in nats, ``(B,)``."""
        batch = Batch(emissions, self._num_tags, lengths, mask, edges)
        return self._values(operations.entropy, batch)

    def spans(
        self,
        emissions: ArrayLike,
        labels: Iterable[Any] | Mapping[int, Any],
        *,
        lengths: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        edges: ArrayLike | None = None,
    ) -> list[Any]:
        """The best path's entities: for each sequence, a list of (start, end, label, probability).

        `start` and `end` are a slice of the sequence's rows, removed tokens included. A probability
        is exact: it sums over every path that has the entity.

        Parameters
        ----------
        labels : sequence, or mapping from tag to label
            Each tag's label, such as ``B-PER``, in any scheme. Labels of none give their runs.

        Examples
        --------
        >>> emissions = np.log([[0.1, 0.8, 0.1], [0.5, 0.25, 0.25]])
        >>> (span,) = LinearChain(np.zeros((3, 3))).spans(emissions, ["O", "B-PER", "I-PER"])
        >>> span.start, span.end, span.label, round(span.probability, 3)
        (0, 1, 'PER', 0.675)
        """
        batch = Batch(emissions, self._num_tags, lengths, mask, edges)
        if len(labels := list(in_tag_order(labels))) != self._num_tags:
            raise ValueError(
                f"expected a label for each of {self._num_tags} tags, got {len(labels)}"
            )
        found = best_spans(self._prepared, batch, SpanReader.of(labels)).by_sequence()
        return found[0] if batch.single else found

    def _draw(self, batch: Batch, uniforms: NDArray[np.float64]) -> NDArray[np.int64]:
        """Paths in the shape of these random numbers from [0, 1)."""
        tags = np.empty(uniforms.shape, INT64)
        self._values(operations.sample, batch, np.size(tags, -2), uniforms, tags)
        return tags

    def _values(
        self, operation: Callable[..., None], batch: Batch, *arrays: Any, **options: Any
    ) -> NDArray[np.float64]:
        values = np.zeros(batch.size)
        run(operation, self._prepared, batch, values, *arrays, **options)
        result: NDArray[np.float64] = batch.per_sequence(values)
        return result

    def __getstate__(self) -> dict[str, Any]:
        names = ["transitions", "start", "end", "constraints"]
        return {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        LinearChain.__init__(self, **state)

    def __repr__(self) -> str:
        constrained = "" if self._constraints is None else ", constrained"
        return f"<LinearChain of {self._num_tags} tags{constrained}>"


def _scores(given: ArrayLike | None, name: str, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """A checked, private, float64 copy."""
    if given is None:
        return frozen(np.zeros(shape))
    scores = as_numbers(given, name)
    check_shape(scores, shape, name, "one score for each tag")
    scores = scores.astype(FLOAT64, "C")
    if not below_infinity(scores):
        refuse_where(~(scores < np.inf), scores, name, "finite scores or -inf")
    return frozen(scores)


def _integer(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {value!r}") from None


def path_count(n: int) -> int:
    if (n := _integer(n, "n")) < 1:
        raise ValueError(f"n must be at least 1, got {n}")
    return n
