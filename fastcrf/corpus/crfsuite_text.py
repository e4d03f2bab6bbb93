"""CRFsuite's text format: a label and then the token's attributes, parted by tabs."""

import re
from collections.abc import Iterator
from functools import lru_cache

from fastcrf.corpus.lines import Source, blocks, error_in
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence
from fastcrf.encoding.layout import FileLayout


def read(source: Source, request: Request) -> Iterator[Sentence]:
    path, layout, comment = source.path, FileLayout("crfsuite"), request.comment
    for first, block in blocks(source, None if _is_padded(source) else _trimmed):
        tokens, labels, numbers, weight = [], [], [], 1.0
        for number, line in enumerate(block, first):
            if comment and line.startswith(comment):
                continue
            label, *fields = line.split("\t")
            try:
                if label.startswith("@"):
                    weight = _weight(line)
                    continue
                if not fields and " " in label:
                    raise ValueError(f"expected tabs between the fields of {line[:60]!r}")
                if request.labelled:
                    labels.append(_label(label))
                plain = ":" not in line and "\\" not in line
                tokens.append(list(filter(None, fields)) if plain else _attributes(fields))
            except ValueError as error:
                raise error_in(path, number, str(error)) from None
            numbers.append(number)
        if weight != 1 and not tokens and request.labelled:
            raise error_in(path, first, "this weight has no sequence; remove the blank line after")
        yield Sentence(tokens, labels, numbers, path, first, block, layout, weight=weight)


def _is_padded(source: Source) -> bool:
    """An attribute may end with a space, as `w= ` does. If every line does, that is padding."""
    head = [line for line in source.only_head().lines(_trimmed) if "\t" in line]
    return all(line.endswith(" ") for line in head) and not all(row.endswith("= ") for row in head)


def _trimmed(line: str) -> str:
    """Without the tabs at its end, and without the spaces if it has no attribute."""
    return line.rstrip("\t" if "\t" in line.rstrip(" \t") else " \t")


def _weight(line: str) -> float:
    name, value = _split(line)
    if name != "@weight":
        raise ValueError(f"the only line that may start with @ is @weight:N, got {line[:60]!r}")
    if not 0 <= (weight := _number(line, value)) <= 1e12:
        raise ValueError(f"a weight must be from 0 to 1e12, got {value}")
    return weight


@lru_cache(4096)
def _label(field: str) -> str:
    name, value = _split(field)
    if not name:
        raise ValueError("the line must start with a label; write a colon in one as \\:")
    _number(field, value)  # CRFsuite ignores a label's value, but text there would be lost
    return name


def _attributes(fields: list[str]) -> dict[str, float]:
    attributes: dict[str, float] = {}
    for field in filter(None, fields):
        name, value = _split(field)
        attributes[name] = attributes.get(name, 0) + _number(field, value)
    return attributes


def _split(field: str) -> tuple[str, str]:
    """The name, unescaped, and the text after its colon."""
    if "\\" not in field:
        return field.partition(":")[::2]
    name = re.match(r"(?:\\[:\\]|[^:])*", field)[0]  # type: ignore[index]
    return re.sub(r"\\([:\\])", r"\1", name), field[len(name) + 1 :]


def _number(field: str, value: str) -> float:
    try:
        return float(value or 1)
    except ValueError:
        raise ValueError(
            f"expected a number after the colon in {field[:60]!r}; write a colon in a name as \\:"
        ) from None
