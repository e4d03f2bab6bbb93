"""True labels beside predicted ones. A true one may be None if unknown, or a set of candidates."""

import re
from collections.abc import Set
from typing import Any

from fastcrf.encoding.errors import as_list, brief, is_frame, is_list_like, sequences_of
from fastcrf.encoding.frames import items_of


def paired(y_true: Any, y_pred: Any, *, same_lengths: bool = True) -> list[tuple[Any, Any]]:
    """Each sequence's two lists of labels. A string is a sequence of one-letter labels."""
    truths, guesses = list(sequences_of(y_true, "y_true")), list(sequences_of(y_pred, "y_pred"))
    if len(truths) != len(guesses):
        raise ValueError(
            f"y_true and y_pred must have as many sequences, got {len(truths)} and {len(guesses)}"
        )
    if truths and all(map(_is_label, truths + guesses)):
        raise TypeError(
            f"expected lists of labels, got {brief(truths[0])} as sequence 0; "
            "put a single sequence in a list"
        )
    pairs = []
    for index, both in enumerate(zip(truths, guesses, strict=True)):
        for labels in both:
            if not (is_list_like(labels) or isinstance(labels, str)) or is_frame(labels):
                raise TypeError(
                    f"expected lists of labels, got {brief(labels)} as sequence {index}"
                )
        truth, guess = items_of(both[0]), as_list(both[1])
        if same_lengths and len(truth) != len(guess):
            raise ValueError(
                f"sequence {index} has {len(truth)} labels in y_true but {len(guess)} in y_pred"
            )
        pairs.append((truth, guess))
    return pairs


def _is_label(item: object) -> bool:
    """Whether it is plainly one label of a tag scheme, and not a string of one-letter labels."""
    return isinstance(item, str) and bool(re.fullmatch(r"O|[BIESLUM]-\w.*", item))


def settled(true: Any, guessed: Any) -> Any:
    """The one label to hold a guess against: the guess itself, if nothing speaks against it."""
    if true is None:
        return guessed
    if isinstance(true, str) or not isinstance(true, Set):  # the first test is much the quicker
        return true
    return guessed if guessed in true else min(true, key=repr, default=None)


def verdicts(truth: list[Any], guess: list[Any]) -> list[bool]:
    """Whether each token that has a true label is right."""
    pairs = zip(truth, guess, strict=True)
    return [settled(true, guessed) == guessed for true, guessed in pairs if true is not None]
