"""Which tags may start, follow each other and end."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastcrf.chain.arrays import as_flags, check_num_tags, check_shape, count_tags, frozen
from fastcrf.chain.schemes import get_scheme, split_label


class Constraints:
    """Hard limits on paths. True means allowed.

    Parameters
    ----------
    transitions : (K, K) array of bool
        ``transitions[i, j]`` allows tag j after tag i.
    start, end : (K,) arrays of bool, optional
        The tags that may come first and last. By default, all.

    Examples
    --------
    >>> bio = Constraints.from_scheme(["O", "B-PER", "I-PER"], "BIO")
    >>> bio.start
    array([ True,  True, False])
    >>> bio.transitions[0]  # what may follow O
    array([ True,  True, False])
    """

    __slots__ = ("_end", "_flags", "_labels", "_num_tags", "_start", "_transitions")

    def __init__(
        self, transitions: ArrayLike, start: ArrayLike | None = None, end: ArrayLike | None = None
    ) -> None:
        allowed = as_flags(transitions, "transitions")
        num_tags = count_tags(allowed)
        self._transitions = frozen(allowed.copy())
        self._start = _tag_flags(start, "start", num_tags)
        self._end = _tag_flags(end, "end", num_tags)
        # All three as plain constants, which a compiler can trace and compare.
        self._num_tags = num_tags
        self._flags = np.vstack([allowed, self._start, self._end]).tobytes()
        self._labels: list[Any] | None = None  # lets training match them to its own

    @classmethod
    def from_scheme(cls, labels: Iterable[str] | Mapping[int, str], scheme: str) -> Self:
        """Allow exactly the well-formed sequences of a tag scheme.

        Parameters
        ----------
        labels : sequence of str, or mapping from tag to str
            Each tag's label: ``O``, or a prefix with an optional type, such as ``B-PER``.
        scheme : {"BIO", "IOB1", "BIOES", "BILOU", "BMES"}
        """
        rules = get_scheme(scheme)
        ordered = list(in_tag_order(labels))
        parts = [split_label(label, rules) for label in ordered]
        check_num_tags(len(parts))
        types = np.unique([kind for _, kind in parts], return_inverse=True)[1]

        def has_prefix(prefixes: str) -> NDArray[np.bool_]:
            return np.array([prefix in prefixes for prefix, _ in parts])

        start, end = has_prefix(rules.opens + "O"), ~has_prefix(rules.unfinished)
        within = np.outer(has_prefix(rules.extendable), has_prefix(rules.continues))
        made = cls(np.outer(end, start) | (within & (types[:, None] == types)), start, end)
        made._labels = ordered
        return made

    @property
    def transitions(self) -> NDArray[np.bool_]:
        """Which tag may follow which, ``(K, K)`` as [from, to], read-only."""
        return self._transitions

    @property
    def start(self) -> NDArray[np.bool_]:
        """Which tags may come first, ``(K,)``, read-only."""
        return self._start

    @property
    def end(self) -> NDArray[np.bool_]:
        """Which tags may come last, ``(K,)``, read-only."""
        return self._end

    def __eq__(self, other: object) -> bool:
        return self._flags == other._flags if isinstance(other, Constraints) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._flags)

    def __reduce__(self) -> tuple[Any, ...]:
        arrays = self._transitions, self._start, self._end
        return type(self), arrays, (None, {"_labels": self._labels})

    def __repr__(self) -> str:
        allowed, size = np.count_nonzero(self._transitions), self._transitions.size
        return f"<Constraints on {len(self._start)} tags, allowing {allowed} of {size} transitions>"


def check_fit(constraints: Constraints, num_tags: int) -> None:
    if not isinstance(constraints, Constraints):
        raise TypeError(
            "constraints must be a Constraints, such as "
            f"Constraints.from_scheme(labels, 'BIO'), got {type(constraints).__name__}"
        )
    if constraints._num_tags != num_tags:
        shape = num_tags, num_tags
        check_shape(constraints.transitions, shape, "constraints", "like transitions")


def check_constraints(given: object) -> None:
    """As far as that can be done before the labels are known."""
    if isinstance(given, str):
        get_scheme(given)
    elif not isinstance(given, Constraints | None):
        raise TypeError(
            f"constraints must be a scheme's name or a Constraints, got {type(given).__name__}"
        )


def constraints_for(labels: Sequence[Any], given: str | Constraints | None) -> Constraints | None:
    """A scheme's rules, or the given ones, in the order of these labels."""
    check_constraints(given)
    if given is None:
        return None
    if isinstance(given, str):
        return Constraints.from_scheme(labels, given)
    if given._labels is None:
        if len(given.start) != len(labels):
            raise ValueError(
                f"the constraints are for {len(given.start)} labels, got {len(labels)}"
            )
        return given
    if unknown := [label for label in labels if label not in given._labels]:
        raise ValueError(f"the constraints were not made for the labels {unknown[:5]}")
    order = [given._labels.index(label) for label in labels]
    return Constraints(
        given.transitions[np.ix_(order, order)], given.start[order], given.end[order]
    )


def unreachable_tags(constraints: Constraints) -> list[int]:
    """Those that no allowed path goes through."""

    def reached(first: NDArray[np.bool_], moves: NDArray[np.bool_]) -> NDArray[np.bool_]:
        found, newest = first.copy(), first
        while newest.any():
            newest = moves[newest].any(axis=0) & ~found
            found |= newest
        return found

    moves = constraints.transitions
    on_a_path = reached(constraints.start, moves) & reached(constraints.end, moves.T)
    return np.flatnonzero(~on_a_path).tolist()


def _tag_flags(given: ArrayLike | None, name: str, num_tags: int) -> NDArray[np.bool_]:
    allowed = np.ones(num_tags, bool) if given is None else as_flags(given, name).copy()
    check_shape(allowed, (num_tags,), name, "one flag for each tag")
    return frozen(allowed)


def in_tag_order(labels: Iterable[str] | Mapping[int, str]) -> Iterable[str]:
    if isinstance(labels, Mapping):
        if set(labels) != set(range(len(labels))):
            raise ValueError(
                f"a mapping of labels must have the tags 0 to {len(labels) - 1} as its keys, "
                f"got {list(labels)[:5]}"
            )
        return [labels[tag] for tag in range(len(labels))]
    if not isinstance(labels, Iterable):
        raise TypeError(f"labels must be a list of strings, got {labels!r}")
    if isinstance(labels, set | frozenset):
        raise TypeError("labels must be in the order of their tags, got a set, which has no order")
    return labels
