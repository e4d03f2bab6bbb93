"""Encodes labels, whole or partial."""

from array import array
from collections.abc import Iterable, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf.chain.arrays import MAX_TAGS
from fastcrf.encoding.errors import Place, as_list, brief, error_at, is_frame, is_list_like

Label = str | int

# In place of a tag:
UNKNOWN = -1  # any tag may be right
SEVERAL = -2  # the candidates are listed apart
UNSEEN = -3  # a label of held-out data that training never met


class Targets(NamedTuple):
    tags: NDArray[np.int16]  # (N,)
    candidates: NDArray[np.int64]  # (M, 2): a token whose tag is SEVERAL, and one of its tags

    def allowed(self, tokens: NDArray[np.int64], num_tags: int) -> NDArray[np.bool_]:
        """The layer's partial labels, (len(tokens), K), for some distinct tokens."""
        tags = self.tags[tokens]
        allowed: NDArray[np.bool_] = tags[:, None] == np.arange(num_tags, dtype=np.int16)
        allowed[(tags == UNKNOWN) | (tags == UNSEEN)] = True
        if len(self.candidates):
            rows = np.full(len(self.tags), -1)
            rows[tokens] = np.arange(len(tokens))
            listed = self.candidates[rows[self.candidates[:, 0]] >= 0]
            allowed[rows[listed[:, 0]], listed[:, 1]] = True
        return allowed


def plain_label(label: object) -> Label:
    if isinstance(label, str):
        return str.__str__(label)
    if isinstance(label, bool | np.bool_):
        return bool(label)
    if isinstance(label, int | np.integer):
        return int(label)
    raise TypeError(
        "a label must be a string or an integer (or None if unknown, or a set of candidates), "
        f"got {brief(label)}"
    )


class LabelIndex(dict[Label, int]):
    """Gives labels their tags in order of arrival. A `closed` index refuses new ones."""

    def __init__(self, labels: Iterable[object] = (), *, closed: bool = False) -> None:
        super().__init__()
        self.closed = False
        for label in labels:
            if plain_label(label) in self:
                raise ValueError(f"labels must be distinct, got {label!r} twice")
            self.__missing__(label)
        self.closed = closed

    def __missing__(self, label: object) -> int:
        plain = plain_label(label)
        if self.closed:
            return self.outside(plain)
        if len(self) == MAX_TAGS:
            raise ValueError(
                f"expected at most {MAX_TAGS:,} distinct labels, and {plain!r} is one more; "
                "is this the wrong column?"
            )
        return self.setdefault(plain, len(self))

    def outside(self, label: Label) -> int:
        raise ValueError(
            f"label {label!r} is not among those that labels= or constraints= sets, "
            f"{brief(list(self))}; list them all in labels="
        )


class HeldOutIndex(LabelIndex):
    def outside(self, label: Label) -> int:
        return UNSEEN


class TargetReader:
    """Collects label sequences as `Targets`. Errors name the argument `name`."""

    def __init__(self, index: LabelIndex, name: str = "y") -> None:
        self.index, self.name = index, name
        self.tags, self.candidates = array("h"), array("q")
        self.sequences = 0

    def add(self, labels: Any, length: int) -> None:
        """Read the labels of a sequence of `length` tokens."""
        if type(labels) is not list:
            if not is_list_like(labels) or is_frame(labels):
                raise self._at(TypeError(f"expected a list of labels, got {brief(labels)}"))
            labels = as_list(labels)
        if len(labels) != length:
            raise self._at(
                ValueError(f"expected a label for each of its {length} tokens, got {len(labels)}")
            )
        try:
            self.tags.fromlist(list(map(self.index.__getitem__, labels)))
        except (TypeError, ValueError):
            for token, label in enumerate(labels):
                try:
                    self._add_one(label)
                except (TypeError, ValueError) as error:
                    raise self._at(error, token) from None
        self.sequences += 1

    def finish(self) -> Targets:
        return Targets(np.array(self.tags), np.array(self.candidates).reshape(-1, 2))

    def _add_one(self, label: object) -> None:
        if label is None:
            self.tags.append(UNKNOWN)
            return
        choices = sorted(map(plain_label, label if isinstance(label, Set) else [label]), key=repr)
        if not choices:
            raise ValueError("a set of candidates must not be empty; use None for unknown")
        tags = [tag for choice in choices if (tag := self.index[choice]) != UNSEEN] or [UNSEEN]
        if len(tags) > 1:
            for tag in tags:
                self.candidates.extend([len(self.tags), tag])
        self.tags.append(tags[0] if len(tags) == 1 else SEVERAL)

    def _at(self, error: Exception, token: int | None = None) -> Exception:
        return error_at(error, Place(self.name, self.sequences, token))
