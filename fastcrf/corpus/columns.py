"""Column files: a token a line, in cells parted by tabs or spaces."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

from fastcrf.corpus.lines import blocks, error_in
from fastcrf.corpus.sentence import Request, Sentence, joined_labels, joined_tokens
from fastcrf.encoding.layout import FileLayout

DOCUMENT_START = "-DOCSTART-"
_METADATA = r"# (\S+( \S+)? =( |$)|newdoc\b|newpar\b|id [^ \t]{8,})"
_HEADER = r"(?i)(.*[ \t])?(tokens?|words?|form|text)[ \t](.*[ \t])?(\w*_)?(labels?|tags?|ner|u?pos)"
_CSV = "this looks like CSV; save it with tabs between the columns, and no header"
_TEXT = ", or pass --text if each line is a sentence"
# Comments that are searched for a first row, which shows how the file is laid out.
_MAX_PREAMBLE = 1000


def read(path: str, lines: Iterable[str], request: Request) -> Iterator[Sentence]:
    parts, head = _without_document_starts(blocks(path, lines)), []
    for part in parts:
        head.append(part)
        if len(head) == _MAX_PREAMBLE or any(map(_is_plain_row, part[1])):
            break
    numbered = [pair for first, block in head for pair in enumerate(block, first)]
    sample = [pair for pair in numbered if _is_plain_row(pair[1])] or [
        pair for pair in numbered if pair[1][0] == "#" and not re.match(_METADATA, pair[1])
    ]
    if not sample:
        layout = FileLayout("columns")
        yield from (Sentence([], [], [], path, *part, layout) for part in chain(head, parts))
        return
    columns = _Columns(path, sample[0][0], [line for _, line in sample[:100]], request)
    for first, block in chain(head, parts):
        yield columns.sentence(first, block)


def _is_plain_row(line: str) -> bool:
    return line != "#" and not line.startswith(("# ", DOCUMENT_START))


def _without_document_starts(
    parts: Iterable[tuple[int, list[str]]],
) -> Iterator[tuple[int, list[str]]]:
    """The same lines, with those that start a document in blocks of their own."""
    for first, block in parts:
        if DOCUMENT_START not in "".join(block):
            yield first, block
            continue
        for _, group in groupby(block, lambda line: line.startswith(DOCUMENT_START)):
            yield first, (lines := list(group))
            first += len(lines)


class _Columns:
    """A file's separator, width and chosen columns, as its first rows show them."""

    def __init__(self, path: str, line: int, sample: list[str], request: Request) -> None:
        self.path, self.line, self.labelled = path, line, request.labelled
        self.separator = "\t" if "\t" in sample[0] else " "
        rows = list(map(self._split, sample))
        self.width = len(rows[0])
        try:
            self._refuse_lookalikes(sample, rows, request)
            self.columns, self.label = _choose(self.width, request)
        except ValueError as error:
            raise error_in(path, line, str(error)) from None
        names = [tuple(str(index + 1) for index in each) for each in (self.columns, self.label)]
        self.layout = FileLayout("columns", names[0], names[1], self.width)

    def _refuse_lookalikes(
        self, sample: list[str], rows: list[list[str]], request: Request
    ) -> None:
        """Files that would read without an error, but not as they were meant."""
        if request.format is not None:
            return
        if self.separator == " " and _is_csv(self.path, sample, rows, request):
            raise ValueError(_CSV)
        if re.fullmatch(_HEADER, sample[0][:200]):
            raise ValueError(f"{sample[0]!r} looks like a header; remove that line")
        if self.width > 1 and all(re.fullmatch('".+"', cell) for cell in (rows[0][0], rows[0][-1])):
            raise ValueError("the cells are in quotes, which would be read as text; remove them")
        if request.columns or request.token_columns:
            return
        pairs = sum(bool(re.search(r".[=:].", cell)) for cell in rows[0][1:])
        only_pairs = self.width > 1 and all("=" in c[1:-1] for row in rows for c in row[1:])
        if only_pairs or (pairs > 1 and 2 * pairs >= self.width):
            raise ValueError("this looks like CRFsuite's format; pass --format crfsuite or columns")
        first = int(rows[0][0] != "0")
        counts = all(row[0] == str(number) for number, row in enumerate(rows, first))
        if counts and self.width > (2 if len(rows) > 1 else 3):
            raise ValueError(
                "the first column numbers the tokens; say which columns hold the token and the "
                "label, as in --columns 2 --label 3"
            )

    def sentence(self, first: int, block: list[str]) -> Sentence:
        start = 0
        if block[0].startswith(DOCUMENT_START):
            start = len(block)
        while start < len(block) and block[start][0] == "#" and self._is_comment(block[start]):
            start += 1
        numbers = range(first + start, first + len(block))
        tokens, labels = [], []
        if numbers:
            cells = self._cells(block[start:], numbers)
            tokens = joined_tokens([cells[index :: self.width] for index in self.columns])
            if self.labelled:
                labels = joined_labels([cells[index :: self.width] for index in self.label])
        separator = self.separator if self.width > 1 else "\t"
        return Sentence(tokens, labels, numbers, self.path, first, block, self.layout, separator)

    def _is_comment(self, line: str) -> bool:
        """Whether a line that comes before a sequence's first token is a comment, and not #."""
        if self.separator == "\t" and "\t" not in line and not _is_plain_row(line):
            return True
        return re.match(_METADATA, line) is not None

    def _cells(self, lines: list[str], numbers: range) -> list[str]:
        """All the rows end to end."""
        # A tidy block splits in one go, with a mark after each row that shows if one is ragged.
        text, width = f"{self.separator}\n{self.separator}".join(lines), self.width
        cells = text.split(self.separator)
        if (
            len(cells) == len(lines) * (width + 1) - 1
            and cells[width :: width + 1].count("\n") == len(lines) - 1
            and ("\t" if self.separator == " " else " ") not in text
            and all(cells)
        ):
            del cells[width :: width + 1]
            return cells
        return list(chain.from_iterable(map(self._checked_row, lines, numbers)))

    def _checked_row(self, line: str, number: int) -> list[str]:
        row = self._split(line)
        if len(row) != self.width:
            if line.startswith("#"):
                remedy = "write a comment as '# key = value', before its sequence"
            elif self.separator == " " and "\t" in line:
                remedy = f"if line {self.line} is a title, remove it, or else give it tabs too"
            elif self.separator == " " and len(row) > self.width:
                remedy = "if a token has spaces in it, part the columns with tabs"
            else:
                parted = "one tab" if self.separator == "\t" else "spaces"
                remedy = f"give each row the same columns, parted by {parted}"
            raise error_in(
                self.path,
                number,
                f"expected {self.width} column{'s' * (self.width > 1)} as on line {self.line}, "
                f"got {len(row)} in {line[:60]!r}; {remedy}" + _TEXT * (not self.labelled),
            )
        for index in self.columns[:1] + self.label:
            if not row[index]:
                raise error_in(self.path, number, f"column {index + 1} is empty; fill it in")
        return row

    def _split(self, line: str) -> list[str]:
        if self.separator == "\t":
            return [cell.strip(" ") or cell for cell in line.split("\t")]
        return re.findall(r"[^ \t]+", line)  # str.split would take no-break spaces too


def _is_csv(path: str, sample: list[str], rows: list[list[str]], request: Request) -> bool:
    named = ".csv" in path.lower()[-7:]
    for mark in ",;":
        everywhere = all(mark in line[1:-1] for line in sample)
        spaced = all(cell.endswith(mark) for row in rows for cell in row[:-1]) and len(rows) > 2
        single = min(map(len, rows)) == 1 and (request.labelled or len(rows) > 2)
        if everywhere and (named or spaced or single):
            return True
    return False


def _choose(width: int, request: Request) -> tuple[list[int], list[int]]:
    """The indices of the token's columns and of the label's."""
    columns, label = _indices(request.columns, width), _indices(request.label, width)
    needed = request.token_columns
    if needed is not None:
        columns, label = _as_trained(width, request, columns, label, needed)
    if not request.labelled:
        label = []
    elif width == 1:
        raise ValueError("expected a token and a label, parted by a tab or spaces, got one column")
    else:
        label = label or [width - 1]
    if not columns:
        # Columns after the label are left out, as they tend to be later stages of annotation.
        columns = list(range(min(label, default=0) or width))
        columns = [index for index in columns if index not in label][:needed]
    if not columns or set(columns) & set(label):
        raise ValueError("a column cannot be both input and label; check --columns and --label")
    if len(columns) < (needed or 0):
        raise ValueError(
            f"the model needs {needed} columns{' and a label' * request.labelled}, got {width}"
        )
    return columns, label


def _as_trained(
    width: int, request: Request, columns: list[int], label: list[int], needed: int
) -> tuple[list[int], list[int]]:
    """What a model's training files suggest, for a file that may lack their labels."""
    trained, old_width = request.trained_on, needed + 1
    old, old_label = list(range(needed)), [needed]
    if trained is not None and trained.width is not None:
        old_width = trained.width
        old, old_label = _indices(trained.columns, old_width), _indices(trained.label, old_width)
    if width == old_width:
        return columns or old[:needed], label or old_label
    if columns:
        return columns, label
    if not request.labelled and width == old_width - len(old_label):
        return [index - sum(each < index for each in old_label) for index in old[:needed]], label
    is_leading = old == list(range(len(old)))
    if width > needed + request.labelled and not (is_leading and (label or width < old_width)):
        raise ValueError(
            f"the model expects files of {old_width} columns, and this has {width}; choose among "
            "them with --columns" + _TEXT * (not request.labelled)
        )
    return [], label


def _indices(names: Iterable[str], width: int) -> list[int]:
    for name in names:
        if not (re.fullmatch("-?[0-9]{1,9}", name) and 1 <= abs(int(name)) <= width):
            raise ValueError(f"this file's columns are numbered from 1 to {width}, got {name!r}")
    return [number - 1 if number > 0 else width + number for number in map(int, names)]
