"""What a file turned out to hold, and the warnings that follow."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self
from unicodedata import normalize

from fastcrf.chain.schemes import is_entity_tag, strays
from fastcrf.corpus import check
from fastcrf.corpus.advice import advice
from fastcrf.corpus.delimited import has_quoted_cell
from fastcrf.corpus.lines import Source, error_in
from fastcrf.corpus.request import Request, as_flags
from fastcrf.corpus.sample import Sample
from fastcrf.corpus.sentence import Sentence
from fastcrf.encoding.alignment import about_spans
from fastcrf.encoding.errors import brief, counted
from fastcrf.encoding.layout import FileLayout

_SHOWN = 8  # tokens


@dataclass
class Findings:
    """Its first tokens are judged, and the rest only tallied. Those of a file's parts add up."""

    path: str
    request: Request  # as the user gave it
    layout: FileLayout = field(default_factory=lambda: FileLayout(""))
    opening: list[tuple[str, Any]] = field(default_factory=list)  # words and their labels
    warning: str | None = None  # about the first tokens
    doubts_columns: bool = False  # whether that warning is about the choice of columns
    hints: list[str] = field(default_factory=list)  # of other ways to read a file that looks right

    sequences: int = 0
    tokens: int = 0
    labels: set[Any] = field(default_factory=set)
    label_lines: dict[Any, int] = field(default_factory=dict)  # where each first occurs
    first_label_count: int = 0  # which stops once it has passed 1
    blank_tokens: int = 0
    blank_token_line: int = 0  # of the first, like those below; 0 if there is none
    csv_quote_line: int = 0
    row_like_comment_line: int = 0
    rejected: int = 0  # texts
    remarks: Counter[str] = field(default_factory=Counter)  # on spans
    first_remarked: dict[str, tuple[int, str]] = field(default_factory=dict)  # its line and text

    def judge(self, sample: Sample, source: Source) -> None:
        words = sample.words[: min(_SHOWN, sample.lengths[0])]
        self.opening = list(zip(words, sample.labels or [None] * _SHOWN, strict=False))
        doubts = list(check.doubts(sample))
        self.layout = self.layout._replace(unusual=any(each.is_about_columns for each in doubts))
        if doubt := next((each for each in doubts if each.stands(self.request)), None):
            remedy = advice(source, self.request) or doubt.remedy
            line = doubt.line or sample.first_line
            self.warning = str(error_in(self.path, line, doubt.problem, remedy))
            self.doubts_columns = doubt.is_about_columns
            return
        if number := check.sequence_column(sample):
            self.hints.append(f"column {number} may name sequences, for --sequence {number}")
        for name, values in sample.keys.items():
            if check.holds_tags(values) and (name,) != sample.layout.label:
                self.hints.append(f"{name} holds tags, for {as_flags({'label': name})}")

    def tally(self, sentence: Sentence) -> None:
        labels, label_lines = sentence.labels, self.label_lines
        self.sequences += bool(sentence.tokens)
        self.tokens += len(sentence.tokens)
        if not self.labels.issuperset(labels):
            self.labels.update(labels)
            for label, line in zip(labels, sentence.lines, strict=True):
                label_lines.setdefault(label, line)
        if self.first_label_count < 2 and labels:
            self.first_label_count += labels.count(next(iter(label_lines)))
        self.rejected += sentence.is_rejected
        if document := sentence.document:
            for remark, (start, end, label) in document.remarks:
                self.remarks[remark] += 1
                span = f"{brief(document.text[start:end])} at {start} to {end}, as {label!r}"
                self.first_remarked.setdefault(remark, (sentence.first_line, document.place + span))
        if sentence.blank_tokens:
            self.blank_tokens += len(sentence.blank_tokens)
            self.blank_token_line = self.blank_token_line or sentence.blank_tokens[0]
        if self.layout.comment and not self.row_like_comment_line:
            self.row_like_comment_line = next(check.row_like_comments(sentence, self.labels), 0)
        if self._may_have_csv_quotes and not self.csv_quote_line:
            lines = (number for number, text in sentence.numbered_text() if has_quoted_cell(text))
            self.csv_quote_line = next(lines, 0) if '""' in "".join(sentence.text) else 0

    @property
    def _may_have_csv_quotes(self) -> bool:
        """Spreadsheets and pandas write them between tabs too, under a header."""
        layout = self.layout
        if not layout.header or layout.separator:
            return False
        return layout.format == "parallel" or (
            layout.format == "columns" and not self.request.format
        )

    def joined(self, later: Self) -> Self:
        """With those of the next part of the file."""
        new = {label: at for label, at in later.label_lines.items() if label not in self.labels}
        recurs = next(iter(self.label_lines), None) in later.label_lines
        return replace(
            self,
            sequences=self.sequences + later.sequences,
            tokens=self.tokens + later.tokens,
            labels=self.labels | later.labels,
            label_lines=self.label_lines | new,
            first_label_count=self.first_label_count + recurs,
            blank_tokens=self.blank_tokens + later.blank_tokens,
            blank_token_line=self.blank_token_line or later.blank_token_line,
            csv_quote_line=self.csv_quote_line or later.csv_quote_line,
            row_like_comment_line=self.row_like_comment_line or later.row_like_comment_line,
            rejected=self.rejected + later.rejected,
            remarks=self.remarks + later.remarks,
            first_remarked=later.first_remarked | self.first_remarked,
        )

    def closing_warnings(self) -> list[str]:
        """What only the whole file shows. After a warning about its start, that is no news."""
        labels, label = list(self.label_lines), ",".join(self.layout.label)
        if self.layout.format == "conllu" and "." in label and labels in (["O"], ["_"]):
            problem = f"no word has a value for {label} but {labels[0]}"
            raise error_in(self.path, 1, problem, "check the key's spelling in --label")
        found = [] if self.warning else [*self._about_rows(), *self._about_labels()]
        if self.layout.format == "spans" and labels in (["O"], [None]) and not self.remarks:
            problem = "no text has a span" + f" under {label!r}" * bool(label)
            found.append((1, problem, "name the key of the spans with --label"))
            if not self.request.unknown:
                raise error_in(self.path, *found[-1])
        for remark, count in self.remarks.items():
            line, span = self.first_remarked[remark]
            found.append((line, about_spans(remark, count, span), ""))
        return [str(error_in(self.path, *each)) for each in found]

    def _about_rows(self) -> Iterator[tuple[int, str, str]]:
        """Each warning's line, problem and remedy."""
        if count := self.blank_tokens:
            problem = f"left out {counted(count, 'row')} with no token; this is the first"
            yield self.blank_token_line, problem, ""
        if self.csv_quote_line:
            problem = "a cell has its quotes doubled as in CSV, and is read with all of them"
            option = "--separator tab" if self.layout.format == "parallel" else "--format csv"
            yield self.csv_quote_line, problem, f"pass {option}"
        if self.row_like_comment_line:
            yield self.row_like_comment_line, *check.COMMENT_LIKE_A_ROW
        is_vouched_for = self.layout.format == "columns" and self.request.format
        is_table = self.layout.format in ("columns", "csv") and self.labels and not is_vouched_for
        if is_table and self.sequences == 1 and self.tokens > 1000:
            remedy = "part them with blank lines, or by a column that --sequence names"
            yield 1, f"all {self.tokens:,} rows make one sequence", remedy

    def _about_labels(self) -> Iterator[tuple[int, str, str]]:
        lines, layout = self.label_lines, self.layout
        first = next(iter(lines), None)
        may_be_header = (
            layout.format in ("columns", "csv", "parallel")
            and not (layout.header or self.request.header is False)
            and not (first is None or is_entity_tag(first))
        )
        # By chance, a first label is then the only one of its kind under 1 time in 10.
        if may_be_header and self.first_label_count == 1 and self.tokens >= 10 * len(lines):
            problem = f"the label {brief(first)} occurs only in the first row"
            yield lines[first], problem, "if that is a header, pass --header"
        else:
            for label in strays(lines):
                problem = f"the label {brief(label)} breaks the tag scheme of the others"
                yield lines[label], problem, "until it is corrected, no entities are scored"
        firsts: dict[Any, Any] = {}
        for label in lines:
            if (twin := firsts.setdefault(_plain_spelling(label), label)) != label:
                problem = f"the label {label!a} differs from {twin!a} of line {lines[twin]}"
                yield lines[label], f"{problem} only in its spelling", "write them in one way"
        is_chosen = self.request.columns or self.request.label or self.request.trained_on
        if len(lines) == 1 and self.tokens >= 100 and len(layout.columns) > 1 and not is_chosen:
            yield lines[first], f"every label is {brief(first)}", "choose their column with --label"


def _plain_spelling(label: Any) -> Any:
    """An accent may be a character of its own, and a tag be in small or full-width letters."""
    if not isinstance(label, str):
        return label
    tag = normalize("NFKC", label).upper()
    return tag if is_entity_tag(tag) else normalize("NFC", label)
