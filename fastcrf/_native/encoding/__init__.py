"""Turns attribute names into numbers, and sums over the result."""

# Released pickles look for it here.
from fastcrf._native.encoding.vocabulary import vocabulary_from_buffers  # noqa: F401
