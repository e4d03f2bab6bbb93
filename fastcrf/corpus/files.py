"""Reads a corpus file of any format, one sentence at a time."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, repeat
from typing import Any

from fastcrf._warnings import warn
from fastcrf.corpus import formats, parallel, plain_text, sample
from fastcrf.corpus.advice import advice
from fastcrf.corpus.findings import Findings
from fastcrf.corpus.lines import DOCUMENT_START, Part, Source, error_in, open_text
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence
from fastcrf.encoding.layout import FileLayout


class CorpusFile:
    """Iterate over it once. The path - is standard input.

    Every line that is not blank is in some sentence's `text`. The last sentence has no text, and
    starts just past the end of the file. Unless it `warns`, doubts are only kept in `findings`.
    """

    def __init__(
        self, path: str, request: Request, part: Part | None = None, *, warns: bool = True
    ) -> None:
        if request.format not in (None, *formats.FORMATS):
            known = ", ".join(formats.FORMATS)
            raise ValueError(f"format must be one of {known}, got {request.format!r}")
        self.path, self.request, self.part, self.warns = path, request.checked(), part, warns
        self.findings = Findings(path, self.request)

    def __iter__(self) -> Iterator[Sentence]:
        with opened(self.path, self.request, self.part) as (source, request):
            try:
                sentences = self._sentences(source, request)
                yield from _in_characters(sentences) if request.segment else sentences
            except ValueError as error:
                finding = getattr(error, "finding", None)
                if finding and (remedy := advice(source, self.request)):
                    raise ValueError(f"{finding}; {remedy}") from None
                raise
        for message in self.findings.closing_warnings() if self.warns else []:
            warn(message)
        layout = FileLayout(str(request.format), segment=request.segment)
        yield Sentence([], [], [], self.path, source.next_line, [], layout)

    def _sentences(self, source: Source, request: Request) -> Iterator[Sentence]:
        """The first ones are judged as they go by, so that none is held back."""
        findings = self.findings
        opening: list[Sentence] = []
        is_judged, head_end = source.first_line > 1, source.head_text.count("\n") + 1
        for sentence in formats.read(source, request):
            if request.label_names and sentence.labels:
                sentence = sentence._replace(labels=_named(sentence, request))
            if request.unknown:
                sentence = sentence._replace(labels=_with_gaps(sentence, request.unknown))
            if sentence.tokens and not findings.tokens:
                findings.layout = _described(sentence.layout, request)
            if not is_judged:
                is_in_head = sentence.first_line <= head_end
                if findings.tokens >= sample.SIZE or (findings.tokens and not is_in_head):
                    self._judge(opening, source, request)
                    is_judged = True
                elif is_in_head or sentence.tokens:
                    opening.append(sentence)
            findings.tally(sentence)
            yield sentence
        if findings.tokens and not is_judged:
            self._judge(opening, source, request)
        if request.labelled and not (findings.tokens or self.part):
            if findings.blank_tokens:
                raise error_in(self.path, 1, "no row has a token", "choose it with --columns")
            if findings.rejected:
                raise error_in(self.path, 1, "every text was rejected, or is not annotated yet")
            problem = "the file is empty, or has only comments or a header"
            raise error_in(self.path, 1, problem, "is it the right one?")

    def _judge(self, opening: list[Sentence], source: Source, request: Request) -> None:
        self.findings.judge(sample.Sample(opening, request), source)
        if self.findings.doubts_columns and request.overwrites:
            raise ValueError(self.findings.warning)
        if self.warns and self.findings.warning:
            warn(self.findings.warning)


@contextmanager
def opened(
    path: str, request: Request, part: Part | None = None
) -> Iterator[tuple[Source, Request]]:
    """The text, and the request as the file and the model settle it."""
    trained, preludes = request.trained_on or FileLayout("columns"), None
    if request.in_dialogue:  # where a sentence that starts with # must not be waited out
        is_by_line = (request.format or trained.format) in formats.SEQUENCE_A_LINE
        preludes = () if is_by_line else ("# ", DOCUMENT_START)
    encoding = request.encoding or trained.encoding
    with ExitStack() as files:

        def text_of(path: str, part: Part | None = None) -> Iterator[str]:
            return files.enter_context(open_text(path, encoding, part))

        source = Source(path, text_of(path), request.comment or trained.comment, preludes)
        request = formats.settled(source, request)._replace(encoding=encoding)
        if request.labels_from and request.labelled:
            if (
                request.format not in ("columns", "parallel")
                or request.segment
                or request.separator
            ):
                raise ValueError(
                    "--labels-from is for a file of words, a sentence or a token a line"
                )
            labels = Source(request.labels_from, text_of(request.labels_from))
            source = Source(path, parallel.pasted(source, labels, request.format), request.comment)
        yield source.with_text(text_of(path, part), part.first_line) if part else source, request


def _described(layout: FileLayout, request: Request) -> FileLayout:
    """A reader's layout, with what is the same in every format."""
    return layout._replace(
        segment=request.segment,
        comment=request.comment,
        encoding=str(request.encoding),
        label_names=request.label_names,
    )


def _named(sentence: Sentence, request: Request) -> list[Any]:
    renamed: dict[Any, Any] = {}
    for label in dict.fromkeys(sentence.labels):
        try:
            renamed[label] = request.name_of(label)
        except ValueError as error:
            raise sentence.error(sentence.labels.index(label), str(error)) from None
    return list(map(renamed.__getitem__, sentence.labels))


def _with_gaps(sentence: Sentence, unknown: tuple[str, ...]) -> list[Any]:
    """None for the labels that are not known. Of a raw text, only the spans are."""
    if sentence.document:
        return [None if label == "O" else label for label in sentence.labels]
    marks = set(unknown)  # a label may be joined from several columns
    return [None if marks.issuperset(str(each).split("|")) else each for each in sentence.labels]


def _in_characters(sentences: Iterator[Sentence]) -> Iterator[Sentence]:
    given = layout = None
    for sentence in sentences:
        words = [token if isinstance(token, str) else token[0] for token in sentence.tokens]
        tokens, labels = plain_text.characters_of(words)
        lines = list(chain.from_iterable(map(repeat, sentence.lines, map(len, words))))
        if layout is None or sentence.layout is not given:
            given, layout = sentence.layout, sentence.layout._replace(segment=True, characters=True)
        yield sentence._replace(tokens=tokens, labels=labels, lines=lines, layout=layout)
