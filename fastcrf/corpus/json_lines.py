"""JSON Lines: a sequence a line, as lists of tokens and labels."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from fastcrf.corpus.lines import error_in
from fastcrf.corpus.sentence import Request, Sentence, joined_labels, joined_tokens
from fastcrf.encoding.errors import brief
from fastcrf.encoding.layout import FileLayout

_TOKEN_KEYS = ("tokens", "words")
_LABEL_KEYS = ("labels", "tags", "ner_tags")


def read(path: str, lines: Iterable[str], request: Request) -> Iterator[Sentence]:
    layout = FileLayout("jsonl", request.columns, request.label)
    for number, line in enumerate(lines, 1):
        if not line:
            continue
        try:
            record = parse_record(line)
            keys = layout.columns or _first_of(_TOKEN_KEYS, record)
            layout = layout._replace(columns=keys)  # so that every line is read alike
            columns = [_list_at(key, record, "--columns") for key in keys]
            label = []
            if request.labelled:
                layout = layout._replace(label=layout.label or _first_of(_LABEL_KEYS, record))
                label = [_list_at(key, record, "--label") for key in layout.label]
            _check(layout, columns, label)
        except ValueError as error:
            raise error_in(path, number, str(error)) from None
        label = [[each.strip(" ") if type(each) is str else each for each in key] for key in label]
        tokens, labels = joined_tokens(columns), joined_labels(label)
        yield Sentence(tokens, labels, [number] * len(tokens), path, number, [line], layout)


def parse_record(line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        problem = getattr(error, "msg", "it is too large or too deep")
        raise ValueError(f"expected a whole JSON object on each line: {problem}") from None
    if isinstance(record, list) and len(record) == 2 and isinstance(record[0], list):
        return {"tokens": record[0], "labels": record[1]}
    if not isinstance(record, dict):
        raise ValueError(
            f'expected {{"tokens": [...], "labels": [...]}} on each line, got {brief(record)}'
        )
    return record


def _first_of(keys: tuple[str, ...], record: dict[str, Any]) -> tuple[str]:
    return (next((key for key in keys if key in record), keys[0]),)


def _list_at(key: str, record: dict[str, Any], option: str) -> list[Any]:
    if key not in record:
        raise ValueError(f"there is no {key!r} among {brief(list(record))}; choose with {option}")
    if not isinstance(items := record[key], list):
        raise ValueError(f"{key!r} must be a list with an item for each token, got {brief(items)}")
    return items


def _check(layout: FileLayout, columns: list[list[Any]], label: list[list[Any]]) -> None:
    if label and set(layout.columns) & set(layout.label):
        raise ValueError("a key cannot be both input and label; check --columns and --label")
    rules: list[tuple[tuple[str, ...], list[list[Any]], set[type], str]] = [
        (layout.columns, columns, {str}, "strings"),
        (layout.label, label, {str, int, type(None)}, "strings, integers or null"),
    ]
    for keys, lists, types, expected in rules:
        for key, items in zip(keys, lists, strict=False):
            if len(items) != len(columns[0]):
                raise ValueError(
                    f"expected an item in {key!r} for each of the {len(columns[0])} tokens, "
                    f"got {len(items)}"
                )
            if not types.issuperset(map(type, items)):
                stray = next(item for item in items if type(item) not in types)
                raise ValueError(f"{key!r} must hold {expected}, got {brief(stray)}")
