"""JSON: a record for each sequence, with lists of tokens and labels, on lines or in an array."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fastcrf.chain.schemes import is_entity_tag
from fastcrf.corpus.annotations import is_annotated
from fastcrf.corpus.header import TOKEN_NAMES
from fastcrf.corpus.lines import Source, error_in
from fastcrf.corpus.request import Request, as_flags
from fastcrf.corpus.sentence import Sentence, joined_labels, joined_tokens
from fastcrf.encoding.errors import brief
from fastcrf.encoding.layout import FileLayout

TOKEN_KEYS = ("tokens", "words")
LABEL_KEYS = ("labels", "tags", "ner_tags")

LINE_START = re.compile(r' *(\{ *".*" *:|\[ *\[ *")')
ARRAY_START = re.compile(r'\s*\[\s*(\{\s*"|\[\s*\[\s*["\]\[]|\]\s*$)')
_SPACE = re.compile(r"[ \t\n]*")

# Its line, its text and what that holds. A comment holds `...`.
_Parsed = tuple[int, str, Any]


def read_lines(source: Source, request: Request) -> Iterator[Sentence]:
    layout = FileLayout("jsonl", request.columns, request.label)
    if source.first_line > 1:  # a part of the file is read by the keys of the file's first record
        firsts = _sentences(source.path, _lines(source.only_head(), request), request, layout)
        layout = next((each.layout for each in firsts if each.layout.columns), layout)
    return _sentences(source.path, _lines(source, request), request, layout)


def read_array(source: Source, request: Request) -> Iterator[Sentence]:
    layout = FileLayout("json", request.columns, request.label)
    return _sentences(source.path, _items(source), request, layout)


def is_array(source: Source) -> bool:
    return ARRAY_START.match(source.head_text) is not None


def records(source: Source, request: Request) -> Iterator[_Parsed]:
    """Of an array, or of lines."""
    return _items(source) if is_array(source) else _lines(source, request)


def _lines(source: Source, request: Request) -> Iterator[_Parsed]:
    for number, line in enumerate(source.lines(), source.first_line):
        if request.comment and line.startswith(request.comment):
            yield number, line, ...
        elif line:
            try:
                yield number, line, json.loads(line)
            except (ValueError, RecursionError) as error:
                problem = f"expected a whole JSON object on each line: {_reason(error)}"
                problem += f", in {line[:60]!r}"
                raise error_in(source.path, number, problem) from None


def _items(source: Source) -> Iterator[_Parsed]:
    """One at a time, so that each has its line and only the text is held whole."""
    text, decode = "".join(source.chunks).removeprefix("\ufeff"), json.JSONDecoder().raw_decode

    def past_spaces(start: int) -> int:
        return _SPACE.match(text, start).end()  # type: ignore[union-attr]

    number, counted, at = 1, 0, past_spaces(text.index("[") + 1)
    try:
        while not text.startswith("]", at):
            number, counted = number + text.count("\n", counted, at), at
            item, end = decode(text, at)
            yield number, text[at:end], item
            if text.startswith(",", at := past_spaces(end)):
                at = past_spaces(at + 1)
            elif not text.startswith("]", at):
                raise json.JSONDecodeError("Expecting , or ]", text, at)
        if (at := past_spaces(at + 1)) < len(text):
            raise json.JSONDecodeError("Extra data", text, at)
    except (ValueError, RecursionError) as error:
        problem = f"expected one whole JSON array: {_reason(error)}"
        raise error_in(source.path, getattr(error, "lineno", number), problem) from None


def _reason(error: Exception) -> str:
    return getattr(error, "msg", "it is too large or too deep")


def _sentences(
    path: str, records: Iterator[_Parsed], request: Request, layout: FileLayout
) -> Iterator[Sentence]:
    for number, text, item in records:
        if item is ...:
            yield Sentence([], [], [], path, number, [text], FileLayout(layout.format))
            continue
        try:
            record = as_record(item)
            if not layout.columns:  # settled once, so that every record is read alike
                layout = layout._replace(columns=first_of(TOKEN_KEYS, record))
            columns = [_list_at(key, record, "columns", layout) for key in layout.columns]
            label = []
            if request.labelled:
                if not layout.label:
                    layout = layout._replace(label=first_of(LABEL_KEYS, record))
                label = [_list_at(key, record, "label", layout) for key in layout.label]
            _check(layout, columns, label)
        except ValueError as error:
            raise error_in(path, number, str(error)) from None
        tokens, labels = joined_tokens(columns), joined_labels(list(map(_unpadded, label)))
        yield Sentence(tokens, labels, [number] * len(tokens), path, number, [text], layout)


def _unpadded(labels: list[Any]) -> list[Any]:
    with suppress(TypeError):  # most are strings with no space, which is soon seen
        if " " not in "".join(labels):
            return labels
    return [each.strip(" ") if type(each) is str else each for each in labels]


def as_record(item: Any) -> dict[str, Any]:
    if isinstance(item, list) and len(item) == 2 and isinstance(item[0], list):
        return {"tokens": item[0], "labels": item[1]}
    if not isinstance(item, dict):
        raise ValueError(
            f'expected {{"tokens": [...], "labels": [...]}} for each sequence, got {brief(item)}'
        )
    return item


def first_of(keys: tuple[str, ...], record: dict[str, Any]) -> tuple[str]:
    return (next((key for key in keys if key in record), keys[0]),)


def _list_at(key: str, record: dict[str, Any], option: str, layout: FileLayout) -> list[Any]:
    if key not in record:
        remedy = _other_keys(record, option, layout)
        raise ValueError(f"there is no {key!r} among {brief(list(record))}; {remedy}")
    if not isinstance(items := record[key], list):
        raise ValueError(f"{key!r} must be a list with an item for each token, got {brief(items)}")
    return items


def _other_keys(record: dict[str, Any], option: str, layout: FileLayout) -> str:
    """A remedy, for a record that lacks the tokens or the labels."""
    if is_annotated(record):
        return "for a text and its spans, pass --format spans"
    lists = {
        key: items
        for key, items in record.items()
        if isinstance(items, list) and items and {str, int, type(None)}.issuperset(map(type, items))
    }
    if not lists:
        return "each record needs lists with an item for each token, or else a text and its spans"

    def variety(key: str) -> tuple[bool, int]:
        words = {item for item in lists[key] if isinstance(item, str) and not is_entity_tag(item)}
        return key.casefold() in {*TOKEN_NAMES, "sentence"}, len(words)

    def likeness_to_labels(key: str) -> tuple[bool, bool]:
        return all(map(is_entity_tag, lists[key])), bool(re.search("(?i)label|tag|ner|pos", key))

    tokens = (max(lists, key=variety),) if option == "columns" else layout.columns
    options = {"columns": tokens} if option == "columns" else {}
    others = [key for key in reversed(lists) if key not in tokens]
    if others and not any(key in record for key in layout.label or LABEL_KEYS):
        options["label"] = (max(others, key=likeness_to_labels),)
    return f"choose one, as in {as_flags(options)}" if options else "add the labels to each record"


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
