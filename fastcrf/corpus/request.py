"""How a caller wants a file read."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fastcrf.encoding.errors import brief
from fastcrf.encoding.layout import FileLayout
from fastcrf.encoding.tokenizer import check_tokenizer

_IGNORED = -100  # the number that trainers give a token with no label


class Request(NamedTuple):
    """What is left out comes from the model, if any, or else from the file."""

    format: str | None = None
    columns: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    encoding: str | None = None
    segment: bool = False
    header: bool | None = None
    sequence: str | None = None
    comment: str | None = None
    separator: str | None = None
    labels_from: str | None = None
    label_names: tuple[str, ...] = ()
    tokenizer: str | None = None

    labelled: bool = True  # whether to read labels
    unknown: tuple[str, ...] = ()  # what stands in place of a label that is not known
    trained_on: FileLayout | None = None
    token_columns: int | None = None  # how many a model needs; 0 if they are its attributes
    in_dialogue: bool = False  # whether the next line may wait for an answer to this one
    overwrites: bool = False  # whether a column is to be written over, so that doubts are errors
    in_python: bool = False  # whether advice should give keywords too

    @property
    def is_for_tagging(self) -> bool:
        """Whether the tokens go to a model's templates, and so need not be lists of strings."""
        return bool(self.token_columns) and not self.labelled

    def checked(self) -> "Request":
        """With a tab for its usual spellings."""
        separator = {"\\t": "\t", "tab": "\t"}.get(self.separator or "", self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError(
                f"--separator takes one character, or tab, but no quote; got {brief(separator)}"
            )
        if self.comment is not None and not self.comment.strip():
            raise ValueError("--comment takes the text that comments start with, such as '#'")
        if not all(self.label_names):
            raise ValueError(f"--label-names has an empty name, in {brief(self.label_names)}")
        if self.tokenizer is not None:
            check_tokenizer(self.tokenizer)
        return self._replace(separator=separator)

    def name_of(self, label: Any) -> Any:
        """From `label_names`. A label that is a name already stays as it is."""
        names = self.label_names
        if label in names or not is_number(str(label)):
            return label
        if 0 <= (number := int(label)) < len(names) or number == _IGNORED:
            return None if number == _IGNORED else names[number]
        raise ValueError(
            f"the label {label} has no name among {brief(list(names))}; give --label-names a name "
            "for each number, from 0"
        )


def is_number(name: str) -> bool:
    return re.fullmatch("-?[0-9]{1,9}", name) is not None


def from_keywords(**keywords: Any) -> Request:
    """From those of `fastcrf.read_corpus`."""
    for name, kind in [("header", bool), ("comment", str), ("separator", str)]:
        if not isinstance(keywords[name], kind | None):
            raise TypeError(f"{name} must be a {kind.__name__}, got {brief(keywords[name])}")
    sequence, names = keywords["sequence"], keywords["label_names"]
    converted: dict[str, Any] = {
        "columns": _as_names(keywords["columns"]),
        "label": _as_names(keywords["label"]),
        "sequence": None if sequence is None else str(sequence),
        "label_names": parted_names(names) if isinstance(names, str) else _in_order(names),
    }
    return Request(**keywords | converted, in_python=True)


def _as_names(choice: Any) -> tuple[str, ...]:
    if choice is None:
        return ()
    is_several = isinstance(choice, Sequence) and not isinstance(choice, str)
    return tuple(map(str, choice if is_several else [choice]))


def _in_order(names: Any) -> tuple[str, ...]:
    if isinstance(names, Mapping | set | frozenset):
        raise TypeError(f"label_names must be a list, from label 0 on, got {brief(names)}")
    return () if names is None else tuple(map(str, names))


def parted_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def for_each_file(request: Request, labels_from: Any, count: int) -> list[Request]:
    """`labels_from` is None, a path, or a list with a path for each of `count` files."""
    if labels_from is None:
        return [request] * count
    paths = [labels_from] if isinstance(labels_from, str | bytes | os.PathLike) else labels_from
    if len(paths) != count:
        raise ValueError(
            f"--labels-from is needed once for each of the {count} files that are read, in their "
            f"order, and was given {len(paths)}"
        )
    return [request._replace(labels_from=os.fsdecode(path)) for path in paths]


def as_flags(options: Mapping[str, Any]) -> str:
    """As they are typed in a shell."""
    words = []
    for name, value in options.items():
        words.append("--" + name.replace("_", "-"))
        if value is not True:
            text = ",".join(value) if isinstance(value, tuple) else value
            words.append("tab" if text == "\t" else shlex.quote(text))
    return " ".join(words)


def as_keywords(options: Mapping[str, Any]) -> str:
    """As they are typed in Python."""

    def typed(value: Any) -> Any:
        if isinstance(value, tuple):
            return typed(value[0]) if len(value) == 1 else list(map(typed, value))
        return int(value) if isinstance(value, str) and value.isdecimal() else value

    return ", ".join(f"{name}={typed(value)!r}" for name, value in options.items())
