"""What a file turned out to hold, and the warnings that follow."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from fastcrf.chain.schemes import is_entity_tag, strays
from fastcrf.corpus import check
from fastcrf.corpus.advice import advice
from fastcrf.corpus.lines import Source, error_in
from fastcrf.corpus.request import Request, as_flags
from fastcrf.corpus.sample import Sample
from fastcrf.corpus.sentence import Sentence
from fastcrf.encoding.errors import brief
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
    hints: list[str] = field(default_factory=list)  # of other ways to read a file that looks right

    sequences: int = 0
    tokens: int = 0
    first_lines: dict[Any, int] = field(default_factory=dict)  # of each label
    first_label_count: int = 0  # up to 2, at least
    blank_tokens: int = 0
    first_blank_token: int = 0

    def judge(self, sample: Sample, source: Source) -> None:
        request = self.request
        labels = sample.labels or [None] * _SHOWN
        self.opening = list(zip(sample.words[: min(_SHOWN, sample.lengths[0])], labels))  # noqa: B905
        doubts = list(check.doubts(sample))
        is_unusual = any(
            "columns" in each.settled_by or "label" in each.settled_by for each in doubts
        )
        self.layout = self.layout._replace(unusual=is_unusual)
        if doubt := next((each for each in doubts if each.stands(request)), None):
            remedy = advice(source, request) or doubt.remedy
            line = doubt.line or sample.first.lines[0]
            self.warning = str(error_in(self.path, line, doubt.problem, remedy))
            return
        if (index := check.sequence_column(sample)) is not None:
            self.hints.append(f"column {index + 1} seems to name sequences: see --sequence")
        for name, values in sample.keys.items():
            if check.holds_tags(values) and (name,) != sample.layout.label:
                self.hints.append(
                    f"{name} holds tags, to be learnt with {as_flags({'label': name})}"
                )

    def tally(self, sentence: Sentence) -> None:
        labels, first_lines = sentence.labels, self.first_lines
        self.sequences += bool(sentence.tokens)
        self.tokens += len(sentence.tokens)
        if not first_lines.keys() >= set(labels):
            for label, line in zip(labels, sentence.lines, strict=True):
                first_lines.setdefault(label, line)
        if self.first_label_count < 2 and labels:
            self.first_label_count += labels.count(next(iter(first_lines)))
        if sentence.blank_tokens:
            self.first_blank_token = self.first_blank_token or sentence.blank_tokens[0]
            self.blank_tokens += len(sentence.blank_tokens)

    def joined(self, later: Self) -> Self:
        """With those of the next part of the file."""
        new = {
            label: at for label, at in later.first_lines.items() if label not in self.first_lines
        }
        recurs = any(label in later.first_lines for label in list(self.first_lines)[:1])
        return replace(
            self,
            sequences=self.sequences + later.sequences,
            tokens=self.tokens + later.tokens,
            first_lines=self.first_lines | new,
            first_label_count=self.first_label_count + recurs,
            blank_tokens=self.blank_tokens + later.blank_tokens,
            first_blank_token=self.first_blank_token or later.first_blank_token,
        )

    def closing_warnings(self) -> list[str]:
        """What only the whole file shows. After a warning about its start, that is no news."""
        found = []
        if self.blank_tokens:
            count = f"{self.blank_tokens:,} row{'s' * (self.blank_tokens > 1)}"
            found.append((self.first_blank_token, f"left out {count} with no token, from here on"))
        found += filter(None, [self._about_labels(), self._about_length()])
        return [] if self.warning else [str(error_in(self.path, *each)) for each in found]

    def _about_labels(self) -> tuple[int, str] | None:
        labels, layout = list(self.first_lines), self.layout
        if layout.format == "conllu" and labels in (["O"], ["_"]) and "." in "".join(layout.label):
            problem = f"no word has a value for {layout.label[0]} but {labels[0]}"
            raise error_in(self.path, 1, problem, "check the key's spelling in --label")
        odd = strays(self.first_lines)
        # By chance, the first label is one of a kind no more often than 1 time in 10.
        is_lone = self.first_label_count == 1 and self.tokens >= 10 * len(labels)
        may_be_header = layout.format in ("columns", "csv", "parallel") and not layout.header
        if is_lone and may_be_header and self.request.header is None:
            if not is_entity_tag(labels[0]) and labels[0] is not None:
                problem = f"the label {brief(labels[0])} occurs only in the first row"
                return self.first_lines[labels[0]], f"{problem}; if that is a header, pass --header"
        if odd:
            more = "".join(
                f", as does {brief(each)} on line {self.first_lines[each]}" for each in odd[1:]
            )
            problem = f"the label {brief(odd[0])} breaks the tag scheme of the others{more}"
            return self.first_lines[
                odd[0]
            ], f"{problem}; until it is corrected, no entities are scored"
        return None

    def _about_length(self) -> tuple[int, str] | None:
        is_spreadsheet = self.layout.format == "csv" or (self.layout.header and self.layout.width)
        if is_spreadsheet and self.sequences == 1 and self.tokens > 1000:
            problem = f"all {self.tokens:,} rows make one sequence"
            return 1, f"{problem}; part them with blank lines, or with a column named in --sequence"
        return None
