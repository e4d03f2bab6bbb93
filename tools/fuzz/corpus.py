"""Corpus files. An input's first byte chooses the file's name, and its second the options."""

import gzip
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fastcrf

COLUMNS = b'-DOCSTART- -X- O\n\nAda NNP B-PER\r\n"sings" VBZ O\n\n# # O\n'
FILES = {
    "a.conll": COLUMNS,
    "a.conll.gz": gzip.compress(COLUMNS),
    "a.tsv": "\ufeffNew York\tB-LOC\né\tO\n".encode(),
    "a.csv": b'word,label\n"a,b",O\n,\nc,O\n',
    "a.conllu": b"# id\n1-2\tdu" + b"\t_" * 8 + b"\n1\tde\tde\tADP" + b"\t_" * 6 + b"\n\n",
    "a.jsonl": b'{"tokens": ["Ada", "\\u00e9"], "labels": [1, null]}\n[["a"], ["O"]]\n',
    "a.crfsuite": b"@weight:2\nB\tw=a\\:b:0.5\tbias\nO\tx\n\nO\ty:1e3\n",
    "a.json": b'[\n{"words": ["a"], "tags": [0]},\n[["b"], ["O"]]\n]\n',
    "a.conllup": b"# global.columns = ID FORM MISC\n1\ta\tname=B-X|x=y\n",
    "b.csv": b'id;word;tag\n1;"a\n";O\n;b;B-X\n2;c;O\n',
    "b.tsv": b"a/X 1/2/Y\t['O', 'B-X']\n% c\n",
    "b.jsonl": '{"text": "😀 a.b@c.d www.e", "label": [[2, 5, "X"]], "answer": ""}\n'.encode(),
    "b.json": b'[{"data": {"t": "ab"}, "annotations": [{"result": [{"value": {"start": 0, "end": 2,'
    b' "text": "ab", "labels": ["X"]}}]}]}]',
    "a.txt": "我们 喜欢\u3000唱歌\n".encode(),
}
OPTIONS: list[dict[str, Any]] = [
    {},
    {"segment": True},
    {"format": "text", "segment": True},
    {"columns": [2, 1], "label": 3},
    {"columns": "LEMMA", "label": ["UPOS", "FEATS"]},
    {"encoding": "utf-16"},
    {"encoding": "gb18030"},
    {"sequence": 1},
    {"header": True, "comment": "%"},
    {"format": "tagged"},
    {"format": "parallel"},
    {"format": "parallel", "separator": ";"},
    {"label": "MISC.name"},
    {"format": "spans", "tokenizer": "characters"},
    {"label_names": ["O", "B-X"]},
    {"format": "whitespace"},
]


def seeds() -> Iterator[bytes]:
    for name, content in enumerate(FILES.values()):
        for options in range(len(OPTIONS)):
            yield bytes([name, options]) + content


def check(data: bytes) -> None:
    """A file is refused with ValueError, or it gives one label for each token."""
    name, options = data[:2].ljust(2)
    path = Path(list(FILES)[name % len(FILES)])
    path.write_bytes(data[2:])
    warnings.filterwarnings("ignore", r"\w+\.[\w.]+:\d+: ")  # a doubt, with its file and line
    try:
        X, y, weights = fastcrf.read_corpus(
            path, return_weights=True, **OPTIONS[options % len(OPTIONS)]
        )
    except ValueError as error:
        if isinstance(error, UnicodeError):  # which would name no file
            raise
        return
    assert X
    for tokens, labels, weight in zip(X, y, weights, strict=True):
        assert len(tokens) == len(labels) > 0
        assert weight >= 0
