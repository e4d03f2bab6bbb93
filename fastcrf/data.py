"""Keeps importing the modules that released pickles and examples name, from their new homes."""

import sys

from fastcrf import corpus
from fastcrf.corpus import demo_text, plain_text
from fastcrf.encoding import errors, examples
from fastcrf.evaluation import spans

_MOVED = {
    "corpus": corpus,
    "corpus.plain_text": plain_text,
    "demo_text": demo_text,
    "errors": errors,
    "examples": examples,
    "spans": spans,
}
sys.modules.update({f"{__name__}.{name}": module for name, module in _MOVED.items()})
