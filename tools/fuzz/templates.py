"""Templates and the text that they expand. An input is both, with a NUL between them."""

import pickle
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fastcrf
from fastcrf.encoding.templates import SYNTAXES

TEMPLATES = [
    "U0:%x[-2,0]/%x[99,1]\r\n# comment\nB",
    "U:%x[0,0|lower|suffix2]%x[1,*|shape]\nUbias",
    "U:%x[0,0|prefix3|inside]\nU:%x[-1,0|outside]\nU:%x[0,1|shape|lower|suffix99]",
    "U:%x[0,0]\nB:%x[-1,1]\nB",
    'u:%X[ 0,0] # comment\n*%m[@-1,0,"^.?\\u*.$"]%T[-9,1,"\\"?\\D"]\nb%M[0,1,".?.?"]\n*',
]


def seeds() -> Iterator[bytes]:
    for templates in TEMPLATES:
        yield f"{templates}\0Ada N İSTANBUL ẞ-9 𝔘唱歌 ΟΔΟΣ".encode() + b" \xff "


def check(data: bytes) -> None:
    """Templates are refused with ValueError, or they give a model that survives a copy."""
    templates, _, text = data.partition(b"\0")
    (path := Path("templates")).write_bytes(templates)
    cells = text.decode(errors="surrogateescape").split(" ")
    tokens = list(zip(cells[::2], cells[1::2], strict=False)) or [("a", "b")]
    labels = [index % 2 for index in range(len(tokens))]
    warnings.filterwarnings("ignore", "there is no edge feature")
    for syntax in SYNTAXES:
        options = {"templates": path, "template_syntax": syntax, "max_iterations": 2}
        try:
            model = fastcrf.train([tokens], [labels], **options)
        except ValueError:
            continue
        copy = pickle.loads(pickle.dumps(model))
        assert np.array_equal(copy.emissions([tokens]), model.emissions([tokens]))
        assert np.array_equal(copy.edges([tokens]), model.edges([tokens]))
