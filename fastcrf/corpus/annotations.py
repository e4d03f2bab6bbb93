"""The records of doccano, Prodigy and Label Studio: where each has its text and its spans.

doccano         {"text": ..., "label": [[0, 3, "PER"]]}, or with relations
                {"text": ..., "entities": [{"start_offset": 0, "end_offset": 3, "label": ...}]}
Prodigy         {"text": ..., "spans": [{"start": 0, "end": 3, "label": ...}], "answer": ...}
Label Studio    {"data": {"text": ...}, "annotations": [{"result": [{"value": SPAN}]}]}, or
                in JSON-MIN {"text": ..., "label": [SPAN]},
                where SPAN is {"start": 0, "end": 3, "text": "Ada", "labels": ["PER"]}
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fastcrf.encoding.errors import brief

_SPAN_KEYS = ("spans", "entities", "label", "labels", "annotations")
_NOT_GOLD = ("predicted", "predictions", "relations")
_NOT_TEXT = ("created_at", "updated_at", "annotator", "answer", "id")

JsonObject = dict[str, Any]


class Marked(NamedTuple):
    """A span as its record has it, unchecked. `text` is the tool's own copy of it, if any."""

    start: Any
    end: Any
    label: Any
    text: Any = None


def is_annotated(record: JsonObject) -> bool:
    """Whether it has spans, or shows that it comes from one of the tools."""
    is_from_a_tool = _is_task(record) or "answer" in record or "annotation_id" in record
    has_room = any(record.get(key) == [] for key in _SPAN_KEYS) and "text" in record
    return is_from_a_tool or has_room or bool(_keys_with_spans(record))


def is_left_out(record: JsonObject) -> bool:
    """Whether it was rejected or skipped, or nobody has looked at it yet."""
    if _is_task(record):
        return not _finished(record)
    is_untouched = "annotation_id" in record and record["annotation_id"] in (None, "")
    return is_untouched or record.get("answer") in ("reject", "ignore")


def text_key(record: JsonObject) -> str:
    """``text``, or else the one that Label Studio's project or an old doccano calls otherwise."""
    fields = _fields(record)
    if isinstance(fields.get("text", []), str | None):
        return "text"
    texts = [key for key in fields if isinstance(fields[key], str) and key not in _NOT_TEXT]
    if len(texts) != 1:
        raise ValueError(
            f"found no 'text' in {brief(list(fields))}; name the key of the text with --columns"
        )
    return texts[0]


def text_of(record: JsonObject, key: str) -> str:
    if not isinstance(text := _fields(record).get(key), str):
        raise ValueError(f"expected a text under {key!r}, got {brief(text)}")
    return text


def spans_of(record: JsonObject, key: str | None = None) -> list[Marked]:
    """`key` chooses among several lists of spans, or among Label Studio's controls."""
    if _is_task(record):
        # The one that is marked as the truth, or else the latest
        chosen = max(_finished(record), key=_precedence)
        results = [each for each in _list(chosen.get("result")) if isinstance(each, dict)]
        items = [each.get("value") for each in results if key in (None, each.get("from_name"))]
        # A choice or a note that belongs to a span has its offsets too, but no labels.
        items = [item for item in items if isinstance(item, dict) and _is_span(item)]
    elif key:
        items = _list(record.get(key))
    else:
        keys = _keys_with_spans(record)
        if len(usual := [each for each in keys if each in _SPAN_KEYS] or keys) > 1:
            raise ValueError(f"there are spans under each of {usual}; choose one with --label")
        usual = usual or [each for each in _SPAN_KEYS if _is_broken_spans(record.get(each))]
        items = _list(record[usual[0]]) if usual else []
    return [span for item in items for span in _marked(item)]


def _marked(item: Any) -> Iterator[Marked]:
    if isinstance(item, list) and len(item) == 3:
        yield Marked(*item)
    elif not _is_span(item):
        raise ValueError(f"expected a span with a start, an end and a label, got {brief(item)}")
    elif item.get("answer") not in ("reject", "ignore"):
        start, end = (item.get(name, item.get(f"{name}_offset")) for name in ("start", "end"))
        for label in _list(item["labels"]) if "labels" in item else [item["label"]]:
            yield Marked(start, end, label, item.get("text"))


def _is_span(item: Any) -> bool:
    if isinstance(item, dict):
        has_start = "start" in item or "start_offset" in item
        return has_start and ("label" in item or "labels" in item)
    return isinstance(item, list) and len(item) == 3 and isinstance(item[2], str)


def _keys_with_spans(record: JsonObject) -> list[str]:
    def holds_spans(key: str, items: Any) -> bool:
        if key in _SPAN_KEYS:  # any rows, as opposed to a label for the text or for each token
            return isinstance(items, list) and any(isinstance(each, list | dict) for each in items)
        is_filled = isinstance(items, list) and items and key not in _NOT_GOLD
        return bool(is_filled) and _is_span(items[0]) and "tokens" not in key

    return [key for key, items in record.items() if holds_spans(key, items)]


def _is_broken_spans(value: Any) -> bool:
    """One span with no list around it, or spans in a string. Neither may be taken for none."""
    if isinstance(value, list):
        return len(value) == 3 and type(value[0]) is int and type(value[2]) is str
    return _is_span(value) or (isinstance(value, str) and value.startswith("["))


def _is_task(record: JsonObject) -> bool:
    """Of Label Studio's full export."""
    return isinstance(record.get("data"), dict) and "text" not in record


def _fields(record: JsonObject) -> JsonObject:
    fields: JsonObject = record["data"] if _is_task(record) else record
    return fields


def _finished(task: JsonObject) -> list[JsonObject]:
    annotations = _list(task.get("annotations", task.get("completions")))
    return [
        each
        for each in annotations
        if isinstance(each, dict) and not (each.get("was_cancelled") or each.get("skipped"))
    ]


def _precedence(annotation: JsonObject) -> tuple[bool, str]:
    time = annotation.get("updated_at") or annotation.get("created_at") or ""
    return bool(annotation.get("ground_truth")), str(time)


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list | None):
        raise ValueError(f"expected a list, got {brief(value)}")
    return value or []
