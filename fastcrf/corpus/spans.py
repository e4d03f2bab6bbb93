"""Raw texts with spans of characters, as annotation tools export them in JSON."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, islice
from typing import Any

from fastcrf._native.encoding.tokenizer import Tokenizer
from fastcrf.corpus import annotations, json_records
from fastcrf.corpus.annotations import Marked
from fastcrf.corpus.lines import Source, error_in
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Document, Sentence
from fastcrf.encoding.alignment import CharacterSpan, Misfit, align, checked_span
from fastcrf.encoding.errors import brief
from fastcrf.encoding.layout import FileLayout
from fastcrf.encoding.tokenizer import check_one_column, cut_with_offsets

_FIRST_RECORDS = 20  # that may show the format. A text with no spans may have no key for them.
_PAST_UTF16 = re.compile("[\U00010000-\U0010ffff]")

MISQUOTED = "with a text that differs from what is at the offsets"
IN_UTF16 = "read with an emoji as two characters, as JavaScript counts, to fit the text"


def is_in(source: Source, request: Request) -> bool:
    """Whether a JSON file has texts, where others have lists of tokens and of their labels."""
    # A line of the head is a whole record, but an array's first record may outlast the head.
    opening = source.whole() if json_records.is_array(source) else source.only_head()
    firsts: list[dict[str, Any]] = []
    with suppress(ValueError):  # which either reader will report
        for _, _, item in islice(json_records.records(opening, request), _FIRST_RECORDS):
            firsts += [item] * isinstance(item, dict)

    def has_a_list(keys: Sequence[str]) -> bool:
        """With an item for each token, as far as the lists have any items to show it."""
        lists = [each[key] for each in firsts for key in keys if isinstance(each.get(key), list)]
        items = [each[0] for each in lists if each]
        return any(not isinstance(item, list | dict) for item in items) if items else bool(lists)

    def has_a_text(keys: Sequence[str]) -> bool:
        return any(isinstance(each.get(key), str) for each in firsts[:1] for key in keys)

    trained = request.trained_on or FileLayout("")
    is_as_trained = trained.format == "spans" and not (request.labelled or request.columns)
    if is_as_trained and has_a_text([*trained.columns, "text"]):
        return True
    if has_a_list(request.columns or (*trained.columns, *json_records.TOKEN_KEYS)):
        has_labels = has_a_list(request.label or (*trained.label, *json_records.LABEL_KEYS))
        if has_labels or not request.labelled or not has_a_text(["text"]):
            return False
    may_lack_spans = request.unknown or not request.labelled
    if may_lack_spans and has_a_text([*request.columns, *trained.columns, "text"]):
        return True
    return any(map(annotations.is_annotated, firsts))


def read(source: Source, request: Request) -> Iterator[Sentence]:
    if len(request.columns) > 1 or len(request.label) > 1:
        raise ValueError(
            "for spans, --columns names the key of the text, and --label that of spans"
        )
    check_one_column(request.token_columns or 1)
    by_characters = request.trained_on and request.trained_on.characters
    tokenizer = Tokenizer(name := request.tokenizer or ("characters" if by_characters else "words"))
    layout = FileLayout("spans", request.columns, request.label, tokenizer=name)
    is_array = json_records.is_array(source)  # which is often all on one line
    for count, (number, written, record) in enumerate(json_records.records(source, request), 1):
        sentence = Sentence([], [], [], source.path, number, [written], layout)
        place = f"record {count:,}: " * is_array
        try:
            if record is not ...:
                sentence = _filled(sentence, record, place, tokenizer, request)
        except (TypeError, ValueError) as error:
            raise error_in(source.path, number, f"{place}{error}") from None
        yield sentence


def _filled(
    sentence: Sentence, record: Any, place: str, tokenizer: Tokenizer, request: Request
) -> Sentence:
    if not isinstance(record, dict):
        raise ValueError(f'expected {{"text": ..., "spans": [...]}}, got {brief(record)}')
    is_left_out = request.labelled and annotations.is_left_out(record)
    if is_left_out and not request.unknown:  # with which it is a text that nothing is known of
        return sentence._replace(is_rejected=True)
    (key,) = request.columns or [annotations.text_key(record)]
    tokens, starts, ends = cut_with_offsets(tokenizer, text := annotations.text_of(record, key))
    document, labels = Document(text, starts, ends, place), list[str]()
    if request.labelled:
        marked = [] if is_left_out else annotations.spans_of(record, *request.label)
        if request.label_names:
            marked = [span._replace(label=request.name_of(span.label)) for span in marked]
        # Only doccano writes this key. It counts as JavaScript does, and the others as Python.
        labels, document = _aligned(document, marked, expects_utf16="Comments" in record)
    lines = [sentence.first_line] * len(tokens)
    return sentence._replace(tokens=tokens, labels=labels, lines=lines, document=document)


def _aligned(
    document: Document, marked: list[Marked], *, expects_utf16: bool
) -> tuple[list[str], Document]:
    """Past an emoji, the two ways of counting differ. The unexpected one has to fit better."""
    if not (marked and _PAST_UTF16.search(document.text)):
        return _with_spans(document, marked)
    readings, errors = [], []
    for is_utf16 in (expects_utf16, not expects_utf16):
        try:
            spans = _from_utf16(marked, document.text) if is_utf16 else marked
            readings.append((is_utf16, *_with_spans(document, spans)))
        except ValueError as error:
            errors.append(error)
    if not readings:
        raise errors[0]

    def badness(reading: tuple[bool, list[str], Document]) -> tuple[int, int]:
        return len(reading[2].remarks), reading[2].padded

    is_utf16, labels, document = min(readings, key=badness)
    if is_utf16 and not expects_utf16:
        noted = [(IN_UTF16, span) for span in document.spans]
        document = document._replace(remarks=[*document.remarks, *noted])
    return labels, document


def _from_utf16(marked: list[Marked], text: str) -> list[Marked]:
    units = accumulate((1 + (each > "\uffff") for each in text), initial=0)
    index = {unit: at for at, unit in enumerate(units)}
    size = max(index)
    for span in marked:
        if not set(checked_span(span[:3], size)[:2]) <= index.keys():
            raise ValueError(f"the span {brief(span[:3])} starts or ends inside a character")
    return [span._replace(start=index[span.start], end=index[span.end]) for span in marked]


def _with_spans(document: Document, marked: list[Marked]) -> tuple[list[str], Document]:
    """A selection with the mouse often takes in a space, which is no part of the entity."""
    text, spans, remarks, padded = document.text, set(), [], 0
    for each in marked:
        start, end, label = span = checked_span(each[:3], len(text))
        if isinstance(each.text, str) and _squeezed(each.text) != _squeezed(text[start:end]):
            remarks.append((MISQUOTED, span))
        if inner := text[start:end].strip():
            start = text.index(inner, start)
            padded += len(inner) < span.end - span.start
            span = CharacterSpan(start, start + len(inner), label)
        spans.add(span)
    labels, misfits = align(document.starts, document.ends, spans)
    spans -= {span for kind, span in misfits if kind is Misfit.BLANK}
    remarks += [(kind.value, span) for kind, span in sorted(misfits, key=lambda each: each[1])]
    return labels, document._replace(spans=sorted(spans), remarks=remarks, padded=padded)


def _squeezed(text: str) -> str:
    """Label Studio writes a line end in a span's text as a backslash and an n."""
    return "".join(text.replace("\\n", "").split())
