"""A file's parts, read one by one, are the file."""

import gzip
import json
import shlex
from functools import reduce

import pytest

from fastcrf.cli.arguments import request_from
from fastcrf.cli.commands import _parse
from fastcrf.corpus.files import CorpusFile
from fastcrf.corpus.findings import Findings
from fastcrf.corpus.parts import parts_of
from fastcrf.corpus.request import Request
from tests.shapes import SHAPES, Shape, X, Y, in_csv, lines, rows


def with_notes(write, note):
    return lambda X, y: in_csv(write)(X, y).replace("~", note)


MORE = [
    Shape("a.jsonl", lines(lambda x, y: json.dumps({"words": x, "tags": y}))),
    Shape("a.crfsuite", rows("{label}\tw={word}\n", "@weight:{s}\n")),
    Shape(
        "rows-in-notes.csv",
        with_notes(rows("{s}\t{word}\t{label}\t~\n", after=""), '"a\n\n9,b,O,c"'),
        "--sequence 1 --label 3",
    ),
    Shape("gaps-in-notes.csv", with_notes(rows("{word}\t{label}\t~\n"), '"a\n\nb"'), "--label 2"),
]


def read(path, request, part=None):
    file = CorpusFile(str(path), request, part, warns=False)
    found = [(s.tokens, s.labels, list(s.lines), s.weight) for s in file if s.tokens]
    return found, file.findings


@pytest.mark.parametrize("shape", SHAPES + MORE, ids=lambda shape: shape.name)
def test_parts_have_the_files_sequences_lines_and_findings(tmp_path, shape):
    path, text = tmp_path / shape.name, shape.write(X * 6, Y * 6).replace("Ghent", "Gänt")
    request = request_from(_parse(["train", "file", "-o", "model", *shlex.split(shape.options)]))
    for line_end, start in [("\n", ""), ("\r\n", "\ufeff"), ("\r", "")]:
        path.write_bytes((start + text.replace("\r\n", "\n").replace("\n", line_end)).encode())
        whole, findings = read(path, request)
        parts = parts_of(str(path), request, len(text) // 5)
        assert len(parts) > 2 or (parts == [None] and shape.name.endswith(".json"))
        pieces, each_found = zip(*(read(path, request, part) for part in parts), strict=True)
        assert [sentence for piece in pieces for sentence in piece] == whole
        joined = reduce(Findings.joined, each_found)
        assert (joined.tokens, joined.label_lines) == (findings.tokens, findings.label_lines)


@pytest.mark.parametrize(
    ("name", "data", "encoding"),
    [
        ("a.gz", gzip.compress(b"a O\n\n" * 99), "utf-8"),
        ("a", "a O\n\n".encode("utf-16-le") * 99, "utf-16-le"),
    ],
    ids=["zipped", "utf-16"],
)
def test_a_file_whose_bytes_do_not_show_its_lines_is_whole(tmp_path, name, data, encoding):
    (tmp_path / name).write_bytes(data)
    assert parts_of(str(tmp_path / name), Request(encoding=encoding), 10) == [None]
